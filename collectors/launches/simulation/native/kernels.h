// A kernel's attributes and occupancy, and the device's answer to a launch. Part of stand_in.cpp.
#pragma once

namespace {

enum { kPtxVersion = 5, kBinaryVersion = 6, kCarveout = 9 };

int function_attribute(int* value, unsigned which, const void* handle) {
  Lock lock;
  const Function* function = resolve(handle);
  if (error_of(function)) return error_of(function);
  return which < kAttributes ? *value = function->attributes[which], 0 : kInvalidValue;
}

struct CudaAttributes { size_t shared, constant, local; int max_threads, rest[kAttributes - 4]; };
struct HipAttributes { int binary, cache; size_t constant, local; int dynamic, max_threads, registers, carveout, ptx; size_t shared; };

int cuda_function_attributes(CudaAttributes* result, const void* handle) {
  Lock lock;
  const Function* function = resolve(handle);
  if (error_of(function)) return error_of(function);
  const int* it = function->attributes;
  *result = {size_t(it[abi::kSharedBytes]), 0, size_t(it[abi::kLocalBytes]), it[abi::kMaxThreads], {}};
  memcpy(result->rest, it + abi::kRegisters, sizeof result->rest);
  result->rest[10] = it[15], result->rest[11] = it[14];  // the runtime has these two the other way round
  return 0;
}

int hip_function_attributes(HipAttributes* result, const void* handle) {
  Lock lock;
  const Function* function = resolve(handle);
  if (error_of(function)) return error_of(function);
  const int* it = function->attributes;
  *result = {it[kBinaryVersion], 0, 0, size_t(it[abi::kLocalBytes]), it[abi::kMaxDynamicShared], it[abi::kMaxThreads],
             it[abi::kRegisters], 0, it[kPtxVersion], size_t(it[abi::kSharedBytes])};
  return 0;
}

int set_function_attribute(const void* handle, int which, int value) {
  Lock lock;
  Function* function = resolve(handle);
  if (error_of(function)) return error_of(function);
  // A newer attribute is refused, as the driver that we follow refuses it. Triton counts on that.
  if (which < abi::kMaxDynamicShared || which >= kAttributes) return kInvalidValue;
  if (which != abi::kMaxDynamicShared) return function->attributes[which] = value, 0;
  if (value < 0) return kInvalidValue;
  const Answer& answer = ask_once("opt_in", {function->id, value});
  function->opt_in = value;
  if (answer.error()) ++refused_attempts, ask("refused_opt_in", {function->id, value, results_read});
  else function->attributes[which] = answer[1];
  return answer.error();
}

int set_kernel_attribute(int which, int value, const void* handle) { return set_function_attribute(handle, which, value); }

// The device answers each question about occupancy from the kernel's present limit on shared memory.
int occupancy(const char* topic, const void* handle, int64_t threads, int64_t second, int64_t third, int64_t* result) {
  Lock lock;
  const Function* function = resolve(handle);
  if (error_of(function)) return error_of(function);
  const Answer& answer = ask_once(topic, {function->id, function->attributes[abi::kMaxDynamicShared], threads, second, third});
  return *result = answer[1], answer.error();
}

int active_blocks(int* blocks, const void* handle, int threads, size_t shared) {
  int64_t result = 0;
  const int error = occupancy("active_blocks", handle, threads, shared, 0, &result);
  return *blocks = result, error;
}

int available_shared(size_t* bytes, const void* handle, int blocks, int threads) {
  return occupancy("available_shared", handle, threads, blocks, 0, reinterpret_cast<int64_t*>(bytes));
}

// The largest block of those that keep the most threads resident.
int best_block(int* grid, int* block, const void* handle, size_t (*shared_for)(int), size_t shared, int limit) {
  int most = 0, blocks;
  if (const int error = function_attribute(&most, abi::kMaxThreads, handle)) return error;
  if (limit > 0 && limit < most) most = limit;
  const int warp = settings().warp;
  *grid = *block = 0;
  for (int aligned = (most + warp - 1) / warp * warp, best = 0; aligned > 0; aligned -= warp) {
    const int threads = aligned < most ? aligned : most;
    if (const int error = active_blocks(&blocks, handle, threads, shared_for ? shared_for(threads) : shared)) return error;
    if (blocks * threads > best) best = blocks * threads, *block = threads, *grid = blocks * settings().sm_count;
  }
  return 0;
}

int hip_best_block(int* grid, int* block, const void* handle, size_t shared, int limit) {
  return best_block(grid, block, handle, nullptr, shared, limit);
}

struct Request {
  const void* handle;
  Dim grid, block, cluster;
  uint32_t flags;
  size_t shared;
};

// 0, or the error for an attribute that would change what may launch, and that we do not model.
int apply_attribute(Request& request, int id, const void* value) {
  if (id == abi::kClusterAttribute) request.cluster = *static_cast<const Dim*>(value);
  if (id == abi::kCooperativeAttribute) request.flags = *static_cast<const int*>(value) ? kCooperative : 0u;
  return id > 16 && *static_cast<const int*>(value) ? unsupported("a launch attribute newer than CUDA 13.0") : 0;
}

template <class Config>
int request_of(const void* handle, const Config* config, Request& request) {
  if (!config) return kInvalidValue;
  request = {handle, config->grid, config->block, {}, 0, config->shared};
  int error = 0;
  for (uint32_t n = 0; config->attributes && n < config->count && !error; ++n)
    error = apply_attribute(request, config->attributes[n].id, &config->attributes[n].value);
  return error;
}

Dim cluster_of(const Request& request, const Function& function) {
  const int* required = function.attributes + abi::kClusterWidth;
  const Dim own = request.cluster;
  return own.x || own.y || own.z ? own : Dim{uint32_t(required[0]), uint32_t(required[1]), uint32_t(required[2])};
}

template <class Config, bool wants_size>
int cluster_occupancy(int* result, const void* handle, const Config* config) {
  Request request;
  int non_portable = 0;
  int64_t answer = 0;
  int error = request_of(handle, config, request);
  if (error || (error = function_attribute(&non_portable, abi::kNonPortableCluster, handle))) return error;
  const Dim block = request.block, cluster = request.cluster;
  const int64_t size_and_flag = 2 * int64_t(cluster.x * cluster.y * cluster.z) + !!non_portable;
  error = occupancy(wants_size ? "largest_cluster" : "active_clusters", handle, block.x * block.y * block.z,
                    request.shared, size_and_flag, &answer);
  return *result = answer, error;
}

// The last two need the lock.

// The device is asked once about each launch that it takes, and each time about one that it refuses.
int judge(const Request& request) {
  const Function* function = resolve(request.handle);
  if (!function) return ask("fault", {}, "A kernel was launched that no module had registered."), kInvalidFunction;
  const Dim grid = request.grid, block = request.block, cluster = cluster_of(request, *function);
  const int64_t* plain = settings().plain_grid;
  const bool is_plain = !request.flags && !cluster.x && grid.x && grid.y && grid.z && grid.x <= plain[0] &&
                        grid.y <= plain[1] && grid.z <= plain[2];
  const int64_t limit = function->attributes[abi::kMaxDynamicShared];
  const uint32_t flags = request.flags | (function->attributes[abi::kNonPortableCluster] ? kNonPortable : 0u);
  // After a refused opt-in or load, the device must hear whether the program goes on.
  const struct Question { int64_t id; size_t shared; Dim grid, block, cluster; uint32_t flags, is_within, era; } question = {
      function->id, request.shared, is_plain ? Dim{} : grid, block, cluster, flags, request.shared <= size_t(limit), refused_attempts};
  static Map<Question, bool, 1 << 16> taken;
  if (taken.find(question)) return 0;
  const int error = ask("launch", {function->id, grid.x, grid.y, grid.z, block.x, block.y, block.z, cluster.x, cluster.y,
                                   cluster.z, int64_t(request.shared), limit, function->opt_in, flags, results_read}).error();
  if (!error) taken.put(question, true);
  return error;
}

// The device's number for the kernel stands for its name.
void record(const Request& request) {
  const Function& function = *resolve(request.handle);
  const int* it = function.attributes;
  char name[24], *digit = name + sizeof name;
  *--digit = 0;
  for (int64_t rest = function.id; rest; rest /= 10) *--digit = '0' + rest % 10;
  const Figures figures = {intern(digit), uint32_t(it[abi::kRegisters]), uint32_t(it[abi::kSharedBytes]),
                           uint32_t(it[abi::kLocalBytes]), uint32_t(it[abi::kMaxThreads])};
  const uint32_t flags = request.flags | (it[abi::kNonPortableCluster] ? kNonPortable : 0u);
  const Key key = {figures, request.block, request.grid, cluster_of(request, function), uint32_t(request.shared), 0, 0, flags};
  count_launch(key);
  note_deed(&key, sizeof key);
  ++device_work;
}

}  // namespace
