// NVRTC and hipRTC are the real ones, and the device hears of a limit that stops them. The driver's own linker is
// played by ptxas and nvlink. Part of stand_in.cpp.
#pragma once

namespace {

// loader.cpp fills these in, in the order of redirects.py.
struct Compiler {
  int (*compile)(Handle, int, const char**);
  int (*log_size)(Handle, size_t*);
  int (*log)(Handle, char*);
} compilers[2];

template <Api api>
int compile(Handle program, int count, const char** given) {
  List<const char*> options = {};
  bool has_target = api == kCuda;
  for (int n = 0; n < count; ++n) {
    options.add(given[n]);
    has_target |= strstr(given[n], "-offload-arch") || strstr(given[n], "-gpu-architecture");
  }
  // With no target, hipRTC would ask the real runtime for its device.
  const Answer target = has_target ? Answer() : ask("hip_target");
  if (target.size) options.add(target.bytes);
  const int error = compilers[api].compile(program, options.size, options.items);
  free(options.items);
  size_t size = 0;
  char* log = error && !compilers[api].log_size(program, &size) ? static_cast<char*>(calloc(size + 1, 1)) : nullptr;
  if (log && !compilers[api].log(program, log)) ask("compiler_log", {}, log);
  return free(log), error;
}

struct Link { int64_t id, max_registers; char* image; };

int create_link(unsigned count, const int* options, void** values, Link** link) {
  static int64_t links;
  return *link = make<Link>({__atomic_add_fetch(&links, 1, __ATOMIC_RELAXED), max_registers_in(count, options, values)}), 0;
}

int link_data(Link* link, int kind, const void* data, size_t size) {
  return ask("link_input", {link->id, kind}, "", data, size).error();
}

int link_file(Link* link, int kind, const char* file) {
  char path[PATH_MAX];
  return realpath(file, path) ? ask("link_input", {link->id, kind}, path).error() : kFileNotFound;
}

int complete_link(Link* link, void** image, size_t* size) {
  Answer answer = ask("link", {link->id, link->max_registers});
  if (answer.error()) return answer.error();
  if (size) *size = answer.size - sizeof(int64_t);
  return link->image = answer.release(), *image = link->image + sizeof(int64_t), 0;
}

int destroy_link(Link* link) { return free(link->image), free(link), 0; }

}  // namespace
