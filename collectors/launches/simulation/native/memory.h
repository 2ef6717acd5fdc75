// Device memory is the host's own, reserved and left untouched until the program copies to it. Part of stand_in.cpp.
#pragma once

namespace {

// A small write is always carried out. Large ones are, until they hold this much: then they are dropped,
// as a kernel's are.
constexpr size_t kSmallWrite = 1 << 20, kLargeWrites = 512 << 20, kSmallBlock = 64 << 10, kAlignment = 512;
constexpr size_t kChangedBytes = 16 << 20;
constexpr uint64_t kReadsOfALoop = 10000;

enum Kind { kUnknown, kHost, kDevice, kManaged };  // as cudaMemoryType

struct Block {
  char* start;
  size_t size;
  Kind kind;
  bool is_ours, is_mapped;  // is_mapped: kernels are meant to use it, though it is not the device's
  size_t charged, written;  // against the device's memory, and against kLargeWrites
  uint64_t exact_at;        // until the device next works, it holds between these two what a GPU would
  const char *exact_from, *exact_to;
};

List<Block> blocks;  // by address
size_t charged, written, visible_blocks;
uint64_t device_work = 1;  // counts launches and all else that was not carried out
enum Results { kNone, kChangeable, kUnchangeable } results_read;  // that were never computed; see record.py
uint64_t idle_reads;       // since the program last did anything new
int64_t idle_since_ms;

int64_t now_ms() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Those up to `allocate` need the lock.

// A loop repeats its launches and its sizes, while a test suite goes on to others.
void note_deed(const void* deed, size_t size) {
  static uint64_t done[1 << 16];
  const uint64_t bit = hash(deed, size) % (64 << 16), mask = uint64_t(1) << bit % 64;
  if (!(done[bit / 64] & mask)) done[bit / 64] |= mask, idle_reads = 0;
}

// A second run can change most results that the program reads, but not all.
void note_results(Results kind) { results_read = kind > results_read ? kind : results_read; }

void note_read(Results kind = kChangeable) {
  note_results(kind);
  if (!idle_reads++) idle_since_ms = now_ms();
  if (idle_reads >= kReadsOfALoop && now_ms() - idle_since_ms > settings().patience_ms) {
    // Only this process ends, so a test runner goes on to the next test.
    ask("looping", {}, program_invocation_short_name);
    _exit(1);
  }
}

// A second run gets other results, which shows whether a refusal follows from them.
void change_results(char* bytes, size_t size, bool only_zeros) {
  const size_t stride = settings().change_stride;
  for (size_t at = 0; stride && at < size; at += stride) {
    uint64_t word = 0;
    const size_t width = size - at < stride ? size - at : stride;
    memcpy(&word, bytes + at, width);
    if (!only_zeros || !word) word += settings().change, memcpy(bytes + at, &word, width);
  }
}

size_t blocks_up_to(const void* address) {
  size_t low = 0, high = blocks.size;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (blocks.items[middle].start <= address) low = middle + 1; else high = middle;
  }
  return low;
}

Block* block_at(const void* address) {
  const size_t count = blocks_up_to(address);
  Block* block = count ? &blocks.items[count - 1] : nullptr;
  return block && address < block->start + block->size ? block : nullptr;
}

void add_block(void* address, size_t size, Kind kind, bool is_ours, size_t charge) {
  char* start = static_cast<char*>(address);
  blocks.insert(blocks_up_to(start), {start, size, kind, is_ours, kind == kManaged, charge, 0, device_work, start, start + size});
  charged += charge;
  visible_blocks += kind != kDevice;
}

bool is_exact(const Block& block, const char* start, size_t size) {
  return block.exact_at == device_work && block.exact_from <= start && start + size <= block.exact_to;
}

// Whether to carry it out.
bool begin_write(Block* block, const char* start, size_t size, bool is_free = false) {
  if (!block) return true;
  if (block->kind != kHost && size > kSmallWrite && !is_free) {
    const size_t more = size < block->size - block->written ? size : block->size - block->written;
    if (written + more > kLargeWrites) return ++device_work, false;
    written += more, block->written += more;
  }
  const bool joins = block->exact_at == device_work && start <= block->exact_to && block->exact_from <= start + size;
  if (!joins || start < block->exact_from) block->exact_from = start;
  if (!joins || start + size > block->exact_to) block->exact_to = start + size;
  block->exact_at = device_work;
  return true;
}

bool overruns(const Block* block, const char* start, size_t size) {
  return !start || (block && block->is_ours && size > size_t(block->start + block->size - start));
}

// After a wait, the host may read what a kernel wrote to managed or pinned memory.
void note_wait() {
  static uint64_t seen_work = 1;
  if (!visible_blocks || seen_work == device_work) return;
  seen_work = device_work;
  note_read();
  if (!settings().change_stride) return;
  for (Block& block : blocks)
    if (block.is_mapped) change_results(block.start, block.size < kChangedBytes ? block.size : kChangedBytes, false);
    // Other pinned memory mostly holds the program's own data, on its way to the device.
    else if (block.kind == kHost && block.is_ours) change_results(block.start, block.size < 4096 ? block.size : 4096, true);
}

void* reserve(size_t size, size_t alignment) {
  void* start;
  if (size < kSmallBlock) return posix_memalign(&start, kAlignment, size) ? nullptr : memset(start, 0, size);
  start = mmap(nullptr, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size + alignment, MADV_NOHUGEPAGE);
  return alignment ? static_cast<char*>(start) + -uintptr_t(start) % alignment : start;
}

int allocate_locked(void** address, size_t size, Kind kind) {
  if (!address) return kInvalidValue;
  *address = nullptr;
  if (!size) return 0;
  note_deed(&size, sizeof size);
  const size_t charge = kind == kDevice ? size : 0;
  if (charge > settings().memory_bytes - charged || !(*address = reserve(size, 0))) return ask("out_of_memory"), kOutOfMemory;
  add_block(*address, size, kind, true, charge);
  return 0;
}

template <Kind kind>
int allocate(void** address, size_t size) {
  Lock lock;
  return allocate_locked(address, size, kind);
}

int allocate_rows(void** address, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + kAlignment - 1) / kAlignment * kAlignment;
  return allocate<kDevice>(address, *pitch * height);
}

struct Extent { size_t width, height, depth; };
struct Pitched { char* start; size_t pitch, width, height; };

int allocate_3d(Pitched* result, Extent extent) {
  result->width = extent.width, result->height = extent.height;
  return allocate_rows(reinterpret_cast<void**>(&result->start), &result->pitch, extent.width, extent.height * extent.depth);
}

int release(void* address) {
  Lock lock;
  Block* block = block_at(address);
  if (!block || block->start != address) return address ? kInvalidValue : 0;
  if (block->is_ours && block->size < kSmallBlock) free(address);
  else if (block->is_ours) munmap(address, block->size);
  charged -= block->charged, written -= block->written, visible_blocks -= block->kind != kDevice;
  blocks.remove(block);
  return 0;
}

int reset_device() {
  Lock lock;
  for (Block& block : blocks) charged -= block.charged, block.charged = 0;
  return 0;
}

int register_host_memory(void* address, size_t size) {
  Lock lock;
  if (block_at(address)) return kAlreadyRegistered;
  return add_block(address, size, kHost, false, 0), 0;
}

int mapped_address(void** device, void* host) {
  Lock lock;
  if (Block* block = block_at(host)) block->is_mapped = block->kind != kDevice;
  return *device = host, 0;
}

int memory_info(size_t* available, size_t* total) {
  Lock lock;
  const size_t all = settings().memory_bytes, left = all - charged, context = all / 100;
  if (available) *available = left > context ? left - context : 0;
  if (total) *total = all;
  return 0;
}

// Virtual memory management: a reserved range is usable at once, and a handle is only its size.
int reserve_range(void** address, size_t size, size_t alignment) {
  Lock lock;
  size = size < kSmallBlock ? kSmallBlock : size;
  if (!(*address = reserve(size, alignment < (2 << 20) ? 2 << 20 : alignment))) return kOutOfMemory;
  return add_block(*address, size, kDevice, true, 0), 0;
}

int create_pages(size_t** handle, size_t size) {
  Lock lock;
  if (size > settings().memory_bytes - charged) return kOutOfMemory;
  return charged += size, *handle = make(size), 0;
}

int release_pages(size_t* handle) {
  Lock lock;
  return charged -= *handle, *handle = 0, 0;
}

int copy(void* to, const void* from, size_t size) {
  if (!size) return 0;
  Lock lock;
  char* target = static_cast<char*>(to);
  const char* source = static_cast<const char*>(from);
  Block *into = block_at(to), *out_of = block_at(from);
  if (overruns(into, target, size) || overruns(out_of, source, size)) return kInvalidValue;
  const bool is_result = out_of && out_of->kind >= kDevice && !is_exact(*out_of, source, size);
  if (begin_write(into, target, size)) memmove(to, from, size);
  if (is_result && into && into->kind == kDevice) into->exact_at = 0;
  else if (is_result) note_read(), change_results(target, size, false);
  return 0;
}

int copy_peer(void* to, Handle, const void* from, Handle, size_t size) { return copy(to, from, size); }

int copy_rows(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t width, size_t height) {
  if (width > to_pitch || width > from_pitch) return height > 1 ? kInvalidPitch : copy(to, from, width * height);
  if (width == to_pitch && width == from_pitch) return copy(to, from, width * height);
  int error = 0;
  for (size_t row = 0; row < height && !error; ++row) error = copy(to + row * to_pitch, from + row * from_pitch, width);
  return error;
}

// An array's contents are not kept, so what is read from one is like a kernel's result.
int read_array() {
  Lock lock;
  return ++device_work, note_read(kUnchangeable), 0;
}

struct Copy3d { Handle from_array; Extent from_at; Pitched from; Handle to_array; Extent to_at; Pitched to; Extent extent; };

int copy_3d(const Copy3d* it) {
  if (it->from_array || it->to_array) return it->to_array ? 0 : read_array();
  auto slice = [](const Pitched& memory, const Extent& at, size_t z) {
    return memory.start + ((at.depth + z) * memory.height + at.height) * memory.pitch + at.width;
  };
  int error = 0;
  for (size_t z = 0; z < it->extent.depth && !error; ++z)
    error = copy_rows(slice(it->to, it->to_at, z), it->to.pitch, slice(it->from, it->from_at, z), it->from.pitch,
                      it->extent.width, it->extent.height);
  return error;
}

struct Side2d {
  size_t x, y;
  int kind;  // CUmemorytype
  char *host, *device;
  Handle array;
  size_t pitch;
  bool is_array() const { return kind == 3; }
  char* start() const { return (kind == 1 ? host : device) + y * pitch + x; }
};
struct Copy2d { Side2d from, to; size_t width, height; };

int driver_copy_2d(const Copy2d* it) {
  if (it->from.is_array() || it->to.is_array()) return it->to.is_array() ? 0 : read_array();
  return copy_rows(it->to.start(), it->to.pitch, it->from.start(), it->from.pitch, it->width, it->height);
}

template <class T>
int fill(T* start, T value, size_t count) {
  if (!count) return 0;
  Lock lock;
  char* bytes = reinterpret_cast<char*>(start);
  const size_t size = count * sizeof(T), page = getpagesize();
  Block* block = block_at(start);
  if (overruns(block, bytes, size)) return kInvalidValue;
  // Pages that are given back read as zero, and cost nothing.
  const bool gives_back = !value && size > kSmallBlock && block && block->is_ours;
  if (!begin_write(block, bytes, size, gives_back)) return 0;
  if (gives_back) {
    const size_t head = -uintptr_t(bytes) % page, middle = (size - head) / page * page;
    memset(bytes, 0, head), madvise(bytes + head, middle, MADV_DONTNEED), memset(bytes + head + middle, 0, size - head - middle);
  } else if (sizeof(T) == 1) {
    memset(bytes, value, size);
  } else {
    for (size_t n = 0; n < count; ++n) start[n] = value;
  }
  return 0;
}

int fill_bytes(uint8_t* start, int value, size_t size) { return fill(start, uint8_t(value), size); }

int fill_rows(uint8_t* start, size_t pitch, int value, size_t width, size_t height) {
  if (width == pitch) return fill_bytes(start, value, width * height);
  int error = 0;
  for (size_t row = 0; row < height && !error; ++row) error = fill_bytes(start + row * pitch, value, width);
  return error;
}

int fill_3d(Pitched memory, int value, Extent extent) {
  int error = 0;
  for (size_t z = 0; z < extent.depth && !error; ++z) {
    auto* slice = reinterpret_cast<uint8_t*>(memory.start + z * memory.height * memory.pitch);
    error = fill_rows(slice, memory.pitch, value, extent.width, extent.height);
  }
  return error;
}

Block describe(const void* address) {
  Lock lock;
  const Block* block = block_at(address);
  return block ? *block : Block{};
}

struct PointerAttributes { int kind, device; void *on_device, *on_host; };

int pointer_attributes(PointerAttributes* result, void* address) {
  const Kind kind = describe(address).kind;
  *result = {kind, kind ? 0 : -2, kind ? address : nullptr, kind == kDevice ? nullptr : address};
  return 0;
}

// Before ROCm 6, the kinds were host and device, and any other pointer was an error.
template <bool is_old>
int hip_pointer_attributes(PointerAttributes* result, void* address) {
  pointer_attributes(result, address);
  int* more = reinterpret_cast<int*>(result + 1);
  more[0] = result->kind == kManaged, more[1] = 0;
  if (!is_old) return 0;
  if (!result->kind) return kInvalidValue;
  return result->kind = result->kind != kHost, 0;
}

int address_range(void** start, size_t* size, void* address) {
  const Block block = describe(address);
  if (start) *start = block.start;
  if (size) *size = block.size;
  return block.kind ? 0 : kNotFound;
}

int pointer_attribute(void* result, int which, void* address) {
  const Block block = describe(address);
  auto put = [&](auto value) { return memcpy(result, &value, sizeof value), block.kind ? 0 : kInvalidValue; };
  switch (which) {  // CUpointer_attribute
    case 1: return put(block.kind ? &context : nullptr);
    case 2: return put(int(block.kind == kManaged ? kDevice : block.kind));
    case 3: return put(address);
    case 4: return put(block.kind == kDevice ? nullptr : address);
    case 7: case 11: case 19: case 20: return put(block.start);
    case 6: case 9: return put(0);
    case 8: return put(int(block.kind == kManaged));
    case 12: case 18: return put(block.size);
    case 17: return put(Handle{});
    default: return unsupported("an attribute of cuPointerGetAttribute");
  }
}

int pointer_attribute_list(unsigned count, const int* which, void** results, void* address) {
  for (unsigned n = 0; n < count; ++n)
    if (pointer_attribute(results[n], which[n], address) == kNotSupported) return kNotSupported;
  return 0;
}

struct Channels { int x, y, z, w, kind; };
Channels channel_description(int x, int y, int z, int w, int kind) { return {x, y, z, w, kind}; }

}  // namespace
