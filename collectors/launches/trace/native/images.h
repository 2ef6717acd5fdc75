// Keep a copy of the code that a program compiles or loads as it runs, so that its figures can be read.
#pragma once

#include <dlfcn.h>
#include <elf.h>
#include <execinfo.h>

#include "table.h"

namespace {

constexpr size_t kLargestImage = 64 << 20, kAllImages = 512 << 20;

template <class T>
T read_at(const char* data, size_t offset) {
  T value;
  memcpy(&value, data + offset, sizeof value);
  return value;
}

// The loaders take no length, so it comes from the image itself. 0 for what is not worth keeping.
size_t image_size(const char* image) {
  size_t size = 0;
  auto reach = [&](size_t end) { size = end > size ? end : size; };
  if (!strncmp(image, ELFMAG, SELFMAG)) {
    const auto header = read_at<Elf64_Ehdr>(image, 0);
    reach(header.e_phoff + size_t(header.e_phnum) * header.e_phentsize);
    reach(header.e_shoff + size_t(header.e_shnum) * header.e_shentsize);
    for (size_t n = 0; n < header.e_shnum; ++n) {
      const auto section = read_at<Elf64_Shdr>(image, header.e_shoff + n * header.e_shentsize);
      // NVIDIA has section types of its own that take no room in the file.
      if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC) reach(section.sh_offset + section.sh_size);
    }
  } else if (!strncmp(image, "\x50\xed\x55\xba", 4)) {
    reach(read_at<uint16_t>(image, 6) + read_at<uint64_t>(image, 8));
  } else if (!strncmp(image, "__CLANG_OFFLOAD_BUNDLE__", 24)) {
    for (size_t at = 32, n = read_at<uint64_t>(image, 24); n--; at += 24 + read_at<uint64_t>(image, at + 16))
      reach(read_at<uint64_t>(image, at) + read_at<uint64_t>(image, at + 8));
  } else if (!strncmp(image, "CCOB", 4)) {  // a compressed bundle gives its length from version 2 on
    const auto version = read_at<uint16_t>(image, 4);
    reach(version == 2 ? read_at<uint32_t>(image, 8) : version > 2 ? read_at<uint64_t>(image, 8) : 0);
  } else if (strstr(image, ".version")) {  // PTX; the wrapper around a program's own fatbin is none of these
    reach(strlen(image));
  }
  return size;
}

bool is_called_by_a_vendor_library() {
  const char* libraries[] = {"cublas", "cudnn", "cufft", "cusparse", "cusolver", "curand", "cutensor", "nccl",
                             "rocblas", "hipblas", "MIOpen", "rocfft", "rocsparse", "rccl"};
  void* frames[32];
  Dl_info where;
  for (int n = backtrace(frames, 32); n--;) {
    const char* file = dladdr(frames[n], &where) && where.dli_fname ? strrchr(where.dli_fname, '/') : nullptr;
    if (!file || strncmp(file, "/lib", 4)) continue;
    for (const char* library : libraries)
      if (!strncmp(file + 4, library, strlen(library))) return true;
  }
  return false;
}

void keep_image(const void* image, size_t size) {
  static size_t kept;
  if (!size || size > kLargestImage || is_called_by_a_vendor_library()) return;
  if (__atomic_add_fetch(&kept, size, __ATOMIC_RELAXED) <= kAllImages) write_file(".image", image, size);
}

void keep_image(const void* image) { keep_image(image, image_size(static_cast<const char*>(image))); }

void keep_image_file(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  const off_t size = lseek(file, 0, SEEK_END);
  void* image = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (image == MAP_FAILED) return;
  keep_image(image, size);
  munmap(image, size);
}

}  // namespace
