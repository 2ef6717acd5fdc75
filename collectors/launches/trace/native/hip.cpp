// Preloaded into a HIP program. Each function here calls the runtime's own, and notes what it answered.
#include "images.h"
#include "loaded.h"

namespace {

using Handle = void*;
constexpr int kNotFound = 500;  // hipErrorNotFound

// Python loads the runtime in a scope of its own, where RTLD_NEXT does not look.
void* runtime_function(const char* name) {
  void* function = dlsym(RTLD_NEXT, name);
  void* runtime = function ? nullptr : loaded_library("libamdhip64");
  return runtime ? dlsym(runtime, name) : function;
}

#define RUNTIME(name, ...) \
  ([](auto... arguments) { \
    static auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(runtime_function(name)); \
    return function ? function(arguments...) : kNotFound; \
  }(__VA_ARGS__))

struct Named {
  const void* handle;
  char* name;
  Named* next;
};

Named* named[1 << 14];
thread_local int depth;  // one of the runtime's functions may call another

Named*& list_of(const void* handle) { return named[hash(&handle, sizeof handle) % (1 << 14)]; }

Named* find_named(const void* handle) {
  Named* it = list_of(handle);
  while (it && it->handle != handle) it = it->next;
  return it;
}

void remember(const void* handle, const char* name) {
  Lock lock;
  Named* it = find_named(handle);
  if (!it) {
    if (!(it = static_cast<Named*>(malloc(sizeof(Named))))) return;
    *it = {handle, nullptr, list_of(handle)};
    list_of(handle) = it;
  }
  free(it->name);
  it->name = strdup(name);
}

template <class Call>
int traced(const void* handle, Dim grid, Dim block, size_t shared, uint32_t flags, Call call) {
  ++depth;
  const int result = call();
  if (--depth) return result;
  static auto name_of = reinterpret_cast<const char* (*)(int)>(runtime_function("hipGetErrorName"));
  const char* error = !result ? nullptr : name_of ? name_of(result) : "hipErrorUnknown";
  Lock lock;
  const Named* it = find_named(handle);
  const Figures kernel = {intern(it && it->name ? it->name : "(unnamed kernel)")};
  const uint32_t bytes = shared > UINT32_MAX ? UINT32_MAX : shared;
  count_launch({kernel, block, grid, {}, bytes, 0, error ? intern(error) : 0, flags});
  return result;
}

}  // namespace

#define LAUNCH(name, Size, flags) \
  int name(const void* kernel, Dim grid, Dim block, void** arguments, Size shared, Handle stream) { \
    return traced(kernel, grid, block, shared, flags, \
                  [&] { return RUNTIME(#name, kernel, grid, block, arguments, shared, stream); }); \
  }

// Its grid counts work-items. It had C++ linkage before ROCm 6.
#define EXTENDED_MODULE_LAUNCH(name) \
  int name(Handle kernel, uint32_t x, uint32_t y, uint32_t z, uint32_t bx, uint32_t by, uint32_t bz, size_t shared, \
           Handle stream, void** arguments, void** extra, Handle start, Handle stop, uint32_t flags) { \
    return traced(kernel, {groups(x, bx), groups(y, by), groups(z, bz)}, {bx, by, bz}, shared, 0, [&] { \
      return RUNTIME(#name, kernel, x, y, z, bx, by, bz, shared, stream, arguments, extra, start, stop, flags); \
    }); \
  }

extern "C" {

LAUNCH(hipLaunchKernel, size_t, 0)
LAUNCH(hipLaunchKernel_spt, size_t, 0)
LAUNCH(hipLaunchCooperativeKernel, uint32_t, kCooperative)
LAUNCH(hipLaunchCooperativeKernel_spt, uint32_t, kCooperative)
EXTENDED_MODULE_LAUNCH(hipExtModuleLaunchKernel)
EXTENDED_MODULE_LAUNCH(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)

int hipExtLaunchKernel(const void* kernel, Dim grid, Dim block, void** arguments, size_t shared, Handle stream,
                       Handle start, Handle stop, int flags) {
  return traced(kernel, grid, block, shared, 0, [&] {
    return RUNTIME("hipExtLaunchKernel", kernel, grid, block, arguments, shared, stream, start, stop, flags);
  });
}

int hipModuleLaunchKernel(Handle kernel, uint32_t x, uint32_t y, uint32_t z, uint32_t bx, uint32_t by, uint32_t bz,
                          uint32_t shared, Handle stream, void** arguments, void** extra) {
  return traced(kernel, {x, y, z}, {bx, by, bz}, shared, 0, [&] {
    return RUNTIME("hipModuleLaunchKernel", kernel, x, y, z, bx, by, bz, shared, stream, arguments, extra);
  });
}

void __hipRegisterFunction(Handle modules, const void* kernel, char* function, const char* name, unsigned limit,
                           Handle thread, Handle block, Handle block_size, Handle grid_size, Handle wave_size) {
  remember(kernel, name);
  RUNTIME("__hipRegisterFunction", modules, kernel, function, name, limit, thread, block, block_size, grid_size, wave_size);
}

int hipModuleGetFunction(Handle* kernel, Handle module, const char* name) {
  const int result = RUNTIME("hipModuleGetFunction", kernel, module, name);
  if (!result) remember(*kernel, name);
  return result;
}

int hipModuleLoad(Handle* module, const char* path) {
  const int result = RUNTIME("hipModuleLoad", module, path);
  if (!result) keep_image_file(path);
  return result;
}

int hipModuleLoadData(Handle* module, const void* image) {
  const int result = RUNTIME("hipModuleLoadData", module, image);
  if (!result) keep_image(image);
  return result;
}

int hipModuleLoadDataEx(Handle* module, const void* image, unsigned count, Handle options, Handle values) {
  const int result = RUNTIME("hipModuleLoadDataEx", module, image, count, options, values);
  if (!result) keep_image(image);
  return result;
}

}  // extern "C"
