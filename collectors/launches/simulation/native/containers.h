// A list and a map that need no C++ library, whose version could clash with the program's, and no constructor,
// since a library may register its kernels before ours have run. Neither is ever freed. Both need the lock.
#pragma once

#include "table.h"

namespace {

template <class T>
T* make(const T& value = {}) {
  T* made = static_cast<T*>(malloc(sizeof(T)));
  if (!made) abort();
  *made = value;
  return made;
}

template <class T>
struct List {
  T* items;
  size_t size, room;

  T* begin() const { return items; }
  T* end() const { return items + size; }
  void insert(size_t index, const T& item) {
    if (size == room && !(items = static_cast<T*>(realloc(items, (room = 2 * room + 4) * sizeof(T))))) abort();
    memmove(items + index + 1, items + index, (size++ - index) * sizeof(T));
    items[index] = item;
  }
  void add(const T& item) { insert(size, item); }
  void remove(T* item) { memmove(item, item + 1, (--size - (item - items)) * sizeof(T)); }
};

// A key is compared by its bytes, so it must have no padding.
template <class K, class V, size_t kBuckets = 1 << 14>
struct Map {
  struct Entry { K key; V value; Entry* next; };
  Entry* buckets[kBuckets];

  V* find(const K& key) {
    Entry* entry = buckets[hash(&key, sizeof key) % kBuckets];
    while (entry && memcmp(&entry->key, &key, sizeof key)) entry = entry->next;
    return entry ? &entry->value : nullptr;
  }
  V* put(const K& key, const V& value) {
    if (V* known = find(key)) return &(*known = value);
    Entry*& first = buckets[hash(&key, sizeof key) % kBuckets];
    first = make<Entry>({key, value, first});
    return &first->value;
  }
};

}  // namespace
