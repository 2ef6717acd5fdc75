// One process's distinct launches, kept in a file that is mapped into it, so that a crash loses nothing.
// Its size is fixed, whatever the number of launches. table.py reads it.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct Dim { uint32_t x, y, z; };

namespace {

constexpr uint32_t kSlots = 1 << 15, kNames = 1 << 15, kTextBytes = 16 << 20, kSamples = 31;
constexpr uint32_t kShapesPerKernel = 64;  // beyond these, launches that differ only in size share a slot

enum Flag : uint32_t {
  kCooperative = 1,
  kNonPortable = 2,
  kMerged = 4,
  kTimed = 8,    // the slot holds times, not results
  kSuspect = 16  // its graph was refused, perhaps for another node
};

struct Figures {
  uint32_t name;  // an offset into the text; 0 for none
  uint32_t registers, shared, local, max_threads;
};

struct Key {
  Figures kernel;
  Dim block, grid, cluster;
  uint32_t dynamic_shared;
  uint32_t shared_limit;  // one more than the kernel's limit, if the launch is above that; otherwise 0
  uint32_t error, flags;
};

struct Slot {
  Key key;
  Dim grid;  // of a merged slot: the largest, as is the next
  uint32_t dynamic_shared;
  uint64_t count;
  float samples[kSamples + 1];
};

struct Table {
  uint32_t used, text_used;
  uint64_t dropped;
  char program[496];
  Slot slots[kSlots];
  char text[kTextBytes];
};

struct Name { uint32_t offset, shapes[3]; };  // shapes: launched, refused and timed

Table* table;
uint32_t slot_index[2 * kSlots];  // one more than a slot's number
Name names[2 * kNames];
uint32_t name_count;
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

struct Lock {
  Lock() { pthread_mutex_lock(&mutex); }
  ~Lock() { pthread_mutex_unlock(&mutex); }
};

uint64_t hash(const void* data, size_t size) {
  uint64_t value = size, word;
  for (const char* at = static_cast<const char*>(data); size; at += 8, size -= size < 8 ? size : 8) {
    word = 0;
    memcpy(&word, at, size < 8 ? size : 8);
    value = (value ^ word) * 0x9E3779B97F4A7C15;
    value ^= value >> 29;
  }
  return value;
}

// Some of HIP's launches give their grid in work-items.
inline uint32_t groups(uint32_t items, uint32_t size) { return size ? (uint64_t(items) + size - 1) / size : 0; }

int new_file(const char* suffix) {
  char path[4096];
  const char* folder = getenv("BOUNDWATCH_TRACE_FOLDER");
  if (!folder) return -1;
  snprintf(path, sizeof path, "%s/%010d-XXXXXX%s", folder, getpid(), suffix);
  return mkostemps(path, strlen(suffix), O_CLOEXEC);
}

void write_file(const char* suffix, const void* data, size_t size) {
  const int file = new_file(suffix);
  if (file < 0) return;
  for (ssize_t done; size && (done = write(file, data, size)) > 0; size -= done) data = (const char*)data + done;
  close(file);
}

// A child that goes on without exec gets a table of its own.
void forget_table() {
  table = nullptr;
  name_count = 0;
  memset(slot_index, 0, sizeof slot_index);
  memset(names, 0, sizeof names);
  mutex = PTHREAD_MUTEX_INITIALIZER;
}

bool open_table() {
  static bool has_failed, is_watching_forks;
  if (table || has_failed) return table;
  const int file = new_file(".table");
  void* mapped = MAP_FAILED;
  if (file >= 0 && !ftruncate(file, sizeof(Table)))
    mapped = mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (file >= 0) close(file);
  if ((has_failed = mapped == MAP_FAILED)) return false;
  table = static_cast<Table*>(mapped);
  table->text_used = 1;
  if (readlink("/proc/self/exe", table->program, sizeof table->program - 1) < 0) table->program[0] = 0;
  if (!is_watching_forks) is_watching_forks = !pthread_atfork(nullptr, nullptr, forget_table);
  return true;
}

// The rest need the lock.

Name* find_name(const char* text) {
  if (!text || !open_table()) return nullptr;
  const size_t size = strlen(text) + 1;
  for (uint64_t at = hash(text, size);; ++at) {
    Name& name = names[at % (2 * kNames)];
    if (name.offset && !strcmp(table->text + name.offset, text)) return &name;
    if (name.offset) continue;
    if (name_count == kNames || size > kTextBytes - table->text_used) return nullptr;
    memcpy(table->text + table->text_used, text, size);
    name.offset = table->text_used;
    table->text_used += size;
    ++name_count;
    return &name;
  }
}

uint32_t intern(const char* text) {
  const Name* name = find_name(text);
  return name ? name->offset : 0;
}

uint32_t& index_of(const Key& key) {
  for (uint64_t at = hash(&key, sizeof key);; ++at) {
    uint32_t& number = slot_index[at % (2 * kSlots)];
    if (!number || !memcmp(&table->slots[number - 1].key, &key, sizeof key)) return number;
  }
}

// Null if there is no room.
Slot* find_slot(Key key) {
  if (!open_table()) return nullptr;
  const Dim grid = key.grid;
  const uint32_t dynamic_shared = key.dynamic_shared;
  uint32_t* number = &index_of(key);
  if (!*number) {
    Name* name = key.kernel.name ? find_name(table->text + key.kernel.name) : nullptr;
    uint32_t* shapes = name ? &name->shapes[key.flags & kTimed ? 2 : key.error != 0] : nullptr;
    if (shapes && *shapes < kShapesPerKernel) {
      ++*shapes;
    } else {
      key.grid = {};
      key.dynamic_shared = 0;
      key.flags |= kMerged;
      number = &index_of(key);
    }
  }
  // The last quarter is kept for refusals, which must never be the ones to go.
  if (!key.kernel.name || (!*number && table->used >= (key.error ? kSlots : kSlots / 4 * 3))) {
    table->dropped += !(key.flags & kTimed);
    return nullptr;
  }
  if (!*number) {
    table->slots[table->used].key = key;
    *number = table->used + 1;
    __atomic_store_n(&table->used, *number, __ATOMIC_RELEASE);
  }
  Slot* slot = &table->slots[*number - 1];
  if (1.0 * grid.x * grid.y * grid.z >= 1.0 * slot->grid.x * slot->grid.y * slot->grid.z) slot->grid = grid;
  if (dynamic_shared > slot->dynamic_shared) slot->dynamic_shared = dynamic_shared;
  return slot;
}

void count_launch(const Key& key) {
  if (Slot* slot = find_slot(key)) __atomic_add_fetch(&slot->count, 1, __ATOMIC_RELAXED);
}

}  // namespace
