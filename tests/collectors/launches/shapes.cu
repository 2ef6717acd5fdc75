// Each kernel is launched in one way. The comment says what must be known of it: block, grid and dynamic
// shared memory, with ? for unknown and | between launches; "guarded" if it may only warn; and what is known of its opt-in.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#define PROPERTIES hipDeviceProp_t
#define SM_COUNT hipDeviceAttributeMultiprocessorCount
#else
#define API(name) cuda##name
#define PROPERTIES cudaDeviceProp
#define SM_COUNT cudaDevAttrMultiProcessorCount
#endif
#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#define KERNEL(name) __global__ void name(float* p) { p[threadIdx.x] += 1; }
#define CHECK(call) do { auto e = (call); if (e) { fprintf(stderr, "%s\n", API(GetErrorString)(e)); exit(1); } } while (0)
#define OPT_IN(kernel, bytes) API(FuncSetAttribute)((const void*)kernel, API(FuncAttributeMaxDynamicSharedMemorySize), bytes)
#define THREADS (4 * 32)

int from_elsewhere(int);
void change(int*);
void change_later();
extern int g_elsewhere;
int compute_capability(int device);

// What the compiler evaluates.

KERNEL(macro)  // 128 7 0
KERNEL(reassigned)  // 512x2 ? 0
KERNEL(fields)  // 8x4x2 3x5 64
KERNEL(global_dim)  // 16x16 1 0
KERNEL(static_int)  // 192 1 0
KERNEL(own_static)  // 4x4 1 0
KERNEL(helpers)  // 96 11 384
KERNEL(narrowed)  // 44 1 0
KERNEL(inner_scope)  // 32 1 0
KERNEL(outer_scope)  // 64 1 0
KERNEL(after_loop)  // 256 1 0 | 256 ? 0
KERNEL(returned)  // 48x2 1 12
template <class T> struct Traits { static constexpr int kThreads = 1024 / sizeof(T); };
template <class T> __global__ void typed(T* p) { *p += 1; }
// typed<float>: 256 1 0
// typed<double>: 128 1 0
namespace { KERNEL(hidden) }
// (anonymous namespace)::hidden: 33 1 0
extern "C" KERNEL(unmangled)  // 34 1 0
static KERNEL(file_static)  // 35 1 0

constexpr dim3 kTile(16, 16);
static int g_threads = 192;
static int divide_up(int a, int b) { return (a + b - 1) / b; }
template <class T> void launch_typed(T* p) { typed<T><<<1, Traits<T>::kThreads>>>(p); }
struct Plan { std::string name; dim3 block; size_t shared; };
static Plan make_plan(int n) { Plan plan; plan.block = dim3(n, 2); plan.shared = 12; return plan; }

void constants(float* p, int n) {
  macro<<<7, THREADS>>>(p);
  dim3 block(64);
  block.x = 512;
  block.y *= 2;
  reassigned<<<(n + 1023) / 1024, block>>>(p);
  struct { dim3 grid, block; size_t shared; } config = {{3, 5}, {8, 4, 2}, 16 * sizeof(float)};
  fields<<<config.grid, config.block, config.shared>>>(p);
  global_dim<<<1, kTile>>>(p);
  static_int<<<1, g_threads>>>(p);
  static const dim3 small(4, 4);
  own_static<<<1, small>>>(p);
  int threads = 96, most = 1024;
  helpers<<<divide_up(1000, threads), std::min(threads, most), threads * sizeof(int)>>>(p);
  int wide = 300;
  narrowed<<<1, (unsigned char)wide>>>(p);
  dim3 scoped(64);
  { dim3 scoped(32); inner_scope<<<1, scoped>>>(p); }
  outer_scope<<<1, scoped>>>(p);
  std::vector<float> data(n);
  dim3 steady(256);
  for (int i = 1; i < n; ++i) after_loop<<<i, steady>>>(p);
  Plan plan = make_plan(48);
  returned<<<1, plan.block, plan.shared>>>(p);
  launch_typed(p);
  launch_typed((double*)p);
  hidden<<<1, 33>>>(p);
  unmangled<<<1, 34>>>(p);
  file_static<<<1, 35>>>(p);
}

// What is not certain.

KERNEL(argument)  // ? 2 0
KERNEL(either)  // 1024 1 0 | 256 1 0
KERNEL(doubled)  // 32 1 0 | ? 1 0
KERNEL(changed)  // ? 1 0
KERNEL(changed_later)  // ? 1 0
KERNEL(through_pointer)  // 1 1 0 | 1024 1 0
KERNEL(by_reference)  // 2 1 0
KERNEL(mutable_global)  // ? 1 0
KERNEL(indexed)  // ? 1 0
KERNEL(floating)  // ? 1 0
KERNEL(only_shared)  // 64 1 ?
KERNEL(from_query)  // 1024 1 0
KERNEL(never)  // none
KERNEL(empty_loop)  // none
KERNEL(in_union)  // ? 1 0
KERNEL(in_options)  // ? 1 0

static int g_tuned = 1024;
static float g_scale = 2;
void tune(int threads) { g_tuned = threads; }
static void halve(dim3& block) { block.x /= 2; }
static void maybe(float* p, bool really) { if (really) never<<<1, 2048>>>(p); }
static void repeat(float* p, int n) { for (int i = 0; i < n; ++i) empty_loop<<<n, 256>>>(p); }
static int g_option = 2048;
int* g_options[] = {&g_option};

void uncertain(float* p, int n) {
  argument<<<2, n>>>(p);
  either<<<1, n > 5 ? 1024 : 256>>>(p);
  for (int t = 32; t < n; t *= 2) doubled<<<1, t>>>(p);
  int a = 1024;
  change(&a);
  changed<<<1, a>>>(p);
  a = 1024;
  change_later();
  changed_later<<<1, a>>>(p);
  int b = 1024, c = 1024;
  *(n ? &b : &c) = 1;
  through_pointer<<<1, b>>>(p);
  dim3 block(4);
  halve(block);
  by_reference<<<1, block>>>(p);
  mutable_global<<<1, g_tuned>>>(p);
  int sizes[2] = {1024, 1024};
  change(&sizes[n]);
  indexed<<<1, sizes[0]>>>(p);
  floating<<<1, (int)g_scale>>>(p);
  only_shared<<<1, 64, n * 4>>>(p);
  PROPERTIES properties;
  API(GetDeviceProperties)(&properties, 0);
  from_query<<<1, std::min(1024, properties.maxThreadsPerBlock)>>>(p);
  maybe(p, false);
  repeat(p, 0);
  union { int first, second; } both;
  both.first = 2048;
  both.second = n;
  in_union<<<1, both.first>>>(p);
  *g_options[n] = 1;
  in_options<<<1, g_option>>>(p);
}

// Other ways to launch.

KERNEL(by_api)  // 65 2 8
KERNEL(together)  // 66 3 0
KERNEL(wrapped)  // 67 1 0
KERNEL(in_lambda)  // 68 1 0
KERNEL(first_choice)  // 69 1 0
KERNEL(second_choice)  // 69 1 0
KERNEL(called_back)  // 70 1 0
KERNEL(in_method)  // 71 1 0
KERNEL(beyond_tests)  // 72 1 0 guarded

struct Parameters { dim3 grid, block; Parameters(dim3 g, const dim3& b) : grid(g), block(b) {} };
template <class K, class... A> void launch(K kernel, const Parameters& it, A&&... arguments) {
  kernel<<<it.grid, it.block>>>(std::forward<A>(arguments)...);
}
struct Stage { int threads; void run(float* p) const { in_method<<<1, threads>>>(p); } };
void later(std::function<void()>);
void exported(float* p, int n) { if (n > 1000000) beyond_tests<<<1, 72>>>(p); }
KERNEL(in_a_ring)  // 73 1 0
void pong(float* p, int n);
void ping(float* p, int n) { in_a_ring<<<1, 73>>>(p); pong(p, n); }
void pong(float* p, int n) { if (n) ping(p, n - 1); }

void ways(float* p, int n) {
  void* arguments[] = {&p};
  API(LaunchKernel)((const void*)by_api, dim3(2), dim3(65), arguments, 8, 0);
  API(LaunchCooperativeKernel)((const void*)together, dim3(3), dim3(66), arguments, 0, 0);
  launch(wrapped, Parameters(1, 67), p);
  int threads = 68;
  [&] { in_lambda<<<1, threads>>>(p); }();
  auto chosen = n ? first_choice : second_choice;
  chosen<<<1, 69>>>(p);
  later([p] { called_back<<<1, 70>>>(p); });
  Stage{71}.run(p);
  exported(p, 100);
}

// What the device answers, and what is in doubt. A bare architecture has no SM count.

KERNEL(by_size)  // 1024 1 0
KERNEL(after_checks)  // 1024 1 0
KERNEL(after_rejoining)  // 1024 1 0
KERNEL(grid_by_device)  // 1024 ? 0
KERNEL(on_both_sides)  // 1024 1 0
KERNEL(by_own_global)  // 1024 1 0
KERNEL(by_properties)  // 1024 1 0
KERNEL(by_attribute)  // 1024 1 0 guarded
KERNEL(by_flag)  // 1024 1 0
KERNEL(by_helper)  // 1024 1 0 guarded
KERNEL(in_guarded_callee)  // 1024 1 0
KERNEL(by_cache)  // 1024 1 0
KERNEL(by_static_cache)  // 1024 1 0 guarded
KERNEL(by_context)  // 1024 1 0
KERNEL(by_extern)  // 1024 1 0 guarded
KERNEL(by_unseen_query)  // 1024 1 0 guarded
KERNEL(after_leaving)  // 1024 1 0 guarded
KERNEL(after_throwing)  // 1024 1 0
KERNEL(by_kernel_limit)  // 1024 1 0
KERNEL(by_pointer)  // 1024 1 0
KERNEL(by_class)  // 1024 1 0
KERNEL(by_shared_class)  // 1024 1 0 guarded
KERNEL(by_requirement)  // 1024 1 0 guarded
KERNEL(by_map)  // 1024 1 0 guarded
KERNEL(by_heap_array)  // 1024 1 0 guarded
KERNEL(by_chosen_name)  // 1024 1 0 guarded
KERNEL(after_sanity_check)  // 1024 ? 0

static int g_generation, g_size;
struct Context { int level; };
void set_size(int n) { g_size = n; }
void start(Context* context) {
  PROPERTIES properties;
  CHECK(API(GetDeviceProperties)(&properties, 0));
  g_generation = properties.major;
  context->level = properties.major * 10 + properties.minor;
}
static bool is_large() { int n; API(DeviceGetAttribute)(&n, SM_COUNT, 0); return n > 100; }
void guarded_callee(float* p) { in_guarded_callee<<<1, 1024>>>(p); }
static void pointed_to(float* p) { by_pointer<<<1, 1024>>>(p); }
struct Backend { virtual void run(float* p) = 0; };
struct Newest : Backend { void run(float* p) override { by_class<<<1, 1024>>>(p); } };

Backend* guards(float* p, int n, Context* context) {
  if (from_elsewhere(n) > 4096) by_size<<<1, 1024>>>(p);
  PROPERTIES properties;
  CHECK(API(GetDeviceProperties)(&properties, 0));
  if (API(SetDevice)(0)) return nullptr;
  assert(n > 0);
  int blocks, threads;
  CHECK(API(OccupancyMaxPotentialBlockSize)(&blocks, &threads, after_checks));
  after_checks<<<1, 1024>>>(p);
  if (properties.major < 8) puts("old");
  after_rejoining<<<1, 1024>>>(p);
  grid_by_device<<<properties.multiProcessorCount, 1024>>>(p);
  if (properties.major >= 7) on_both_sides<<<1, 1024>>>(p); else on_both_sides<<<1, 1024>>>(p + 1);
  if (g_size > 4096) by_own_global<<<1, 1024>>>(p);
  if (properties.major >= 7) by_properties<<<1, 1024>>>(p);
  int count = 0;
  API(DeviceGetAttribute)(&count, SM_COUNT, 0);
  switch (count) { case 132: by_attribute<<<1, 1024>>>(p); }
  bool flag = false;
  if (properties.major) flag = true;
  if (flag) by_flag<<<1, 1024>>>(p);
  if (is_large()) by_helper<<<1, 1024>>>(p);
  if (properties.major >= 7) guarded_callee(p);
  if (g_generation >= 7) by_cache<<<1, 1024>>>(p);
  static const bool large = is_large();
  if (large) by_static_cache<<<1, 1024>>>(p);
  if (context->level >= 70) by_context<<<1, 1024>>>(p);
  if (g_elsewhere >= 90) by_extern<<<1, 1024>>>(p);
  if (compute_capability(0) >= 90) by_unseen_query<<<1, 1024>>>(p);
  API(FuncAttributes) attributes;
  API(FuncGetAttributes)(&attributes, (const void*)by_kernel_limit);
  if (attributes.maxThreadsPerBlock >= 1024) by_kernel_limit<<<1, 1024>>>(p);
  void (*function)(float*) = properties.major >= 7 ? pointed_to : nullptr;
  if (function) function(p);
  return properties.major >= 7 ? new Newest : nullptr;
}

void leaves(float* p) {
  std::string name = "scores";
  if (!is_large()) { printf("%s is skipped\n", name.c_str()); return; }
  after_leaving<<<1, 1024>>>(p);
}

void throws(float* p) {
  if (g_generation < 7) throw std::runtime_error("needs a newer GPU");
  after_throwing<<<1, 1024>>>(p);
}

struct Shared : Backend { void run(float* p) override { by_shared_class<<<1, 1024>>>(p); } };
std::shared_ptr<Backend> choose() { return is_large() ? std::make_shared<Shared>() : nullptr; }
static void require(bool holds) { if (!holds) throw std::runtime_error("unsupported"); }
static std::map<int, bool> g_by_device;
int* g_counts;
void allocate(int n) { g_counts = (int*)calloc(n, sizeof(int)); }

void fills(int device) {
  g_by_device[device] = is_large();
  API(DeviceGetAttribute)(&g_counts[device], SM_COUNT, device);
}

void more_guards(float* p, int device, const char* small, const char* large) {
  if (g_by_device.at(device)) by_map<<<1, 1024>>>(p);
  if (g_counts[device] > 100) by_heap_array<<<1, 1024>>>(p);
  const char* name = is_large() ? large : small;
  if (name[0] == 'l') by_chosen_name<<<1, 1024>>>(p);
  int count;
  API(DeviceGetAttribute)(&count, SM_COUNT, 0);
  assert(count * device > 0);
  after_sanity_check<<<count * 4, 1024>>>(p);
  require(count > 100);
  by_requirement<<<1, 1024>>>(p);
}

// Opt-ins.

KERNEL(forgot)  // 32 1 65536 opt-in=no
KERNEL(checked)  // 32 1 65536 opt-in=65536
KERNEL(returns_error)  // 32 1 65536 opt-in=65536
KERNEL(reports_error)  // 32 1 65536 opt-in=65536
KERNEL(set_up_elsewhere)  // 32 1 65536 opt-in=yes

void set_up(int bytes) { OPT_IN(set_up_elsewhere, bytes); }

int opt_ins(float* p) {
  std::vector<float> data(100);
  forgot<<<1, 32, 65536>>>(p);
  CHECK(OPT_IN(checked, 65536));
  checked<<<1, 32, 65536>>>(p);
  if (auto error = OPT_IN(returns_error, 65536)) return error;
  returns_error<<<1, 32, 65536>>>(p);
  if (OPT_IN(reports_error, 65536)) { fprintf(stderr, "no memory\n"); return 1; }
  reports_error<<<1, 32, 65536>>>(p);
  set_up_elsewhere<<<1, 32, 65536>>>(p);
  return 0;
}
