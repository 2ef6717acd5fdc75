// Each kernel has a bound of 256 threads. The comment says what comes of it on an H100, then on a T4 where that
// differs: a rule that fails, "warns" if it may not be reached, "limit" with the largest input, "fits", "unknown"
// or "none" if the device gets no launch.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#define KERNEL(name) __global__ void __launch_bounds__(256) name(float* p) { p[threadIdx.x] += 1; }
#define CHECK(call) do { auto e = (call); if (e) { fprintf(stderr, "%s\n", cudaGetErrorString(e)); exit(1); } } while (0)
#define OPT_IN(kernel, bytes) cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes)

static int major() { cudaDeviceProp it; CHECK(cudaGetDeviceProperties(&it, 0)); return it.major; }
bool is_supported(int n);

// What the code provides for.

KERNEL(any_name)  // launch-bound
KERNEL(ternary)  // launch-bound
KERNEL(smaller)  // launch-bound
KERNEL(asserted)  // launch-bound
KERNEL(asserted_enough)  // fits
KERNEL(equals)  // launch-bound
KERNEL(counted)  // launch-bound
KERNEL(doubled)  // launch-bound
KERNEL(listed)  // launch-bound
KERNEL(from_table)  // launch-bound
KERNEL(by_default)  // launch-bound
KERNEL(through_typedef)  // launch-bound
KERNEL(only_large)  // launch-bound
KERNEL(one_axis)  // grid-shape
KERNEL(deep_block)  // block-shape
KERNEL(static_bytes)  // shared-memory
KERNEL(as_node)  // grid-shape
KERNEL(returns_double)  // launch-bound
KERNEL(computed_goto)  // launch-bound
KERNEL(by_constructor)  // launch-bound
KERNEL(by_floats)  // launch-bound
KERNEL(by_initializer)  // launch-bound

typedef int index_t;
static void with_index(index_t warps) { index_t threads = warps * 32; through_typedef<<<1, threads>>>(0); }
void a1(int minor) { if (minor > 1) any_name<<<1, 512>>>(0); }
void a2(int n) { ternary<<<1, n > 5 ? 1024 : 256>>>(0); }
void a3(int n) { smaller<<<1, std::min(n, 1024)>>>(0); }
void a4(int n) { assert(n < 1024); asserted<<<1, n>>>(0); }
void a5(int n) { if (n > 256) throw std::invalid_argument("n"); asserted_enough<<<1, n>>>(0); }
void a6(int n) { if (n == 512) equals<<<1, n>>>(0); }
void a7() { for (int t = 128; t <= 512; t *= 2) counted<<<1, t>>>(0); }
void a8(int n) { int t = 32; while (t < n && t < 1024) t *= 2; doubled<<<1, t>>>(0); }
void a9() { for (int t : {64, 128, 384}) listed<<<1, t>>>(0); }
void a10(int n) { int sizes[] = {64, 128, 384}; from_table<<<1, sizes[n]>>>(0); }
void a11(int argc, char** argv) { by_default<<<1, argc > 1 ? atoi(argv[1]) : 1024>>>(0); }
void a12() { with_index(16); }
void a13(int n) { if (n > 300) only_large<<<1, n>>>(0); }
void a14(int n) { one_axis<<<dim3(n, 70000), 128>>>(0); }
void a15(int n) { deep_block<<<1, dim3(n, 1, 128)>>>(0); }
void a16() { static size_t bytes = max(66560, 100); static_bytes<<<1, 128, bytes>>>(0); }
void a17(float* p, cudaGraph_t graph) {
  cudaKernelNodeParams parameters{};
  void* arguments[] = {&p};
  parameters.func = (void*)as_node;
  parameters.gridDim = dim3(1, 70000);
  parameters.blockDim = dim3(128);
  parameters.kernelParams = arguments;
  cudaGraphNode_t node;
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
}
double a18(int n) { dim3 grid(n); dim3 block(1024); returns_double<<<grid, block>>>(0); return 0.0; }
void a19(int n) {
  void* labels[] = {&&done, &&run};
  goto* labels[n];
run:
  computed_goto<<<1, 512>>>(0);
done:;
}
void a20() { float scale = 1.5f; by_floats<<<1, (int)ceilf(scale * 200)>>>(0); }
struct Stepper { int width; Stepper(); void step(); };
Stepper::Stepper() : width(512) {}
void Stepper::step() { by_constructor<<<1, width>>>(0); }
struct Solver { const int lanes = 512; void step(); };
void Solver::step() { by_initializer<<<1, lanes>>>(0); }
struct Namesake { int lanes; };
void a21(Namesake* it) { it->lanes = 64; }

// What it rules out.

KERNEL(by_caller)  // fits
KERNEL(small_half)  // fits
KERNEL(shared_out)  // fits
KERNEL(halved)  // fits
KERNEL(by_remainder)  // fits
KERNEL(paired_case)  // fits
KERNEL(chunked)  // fits
KERNEL(same_question)  // fits
KERNEL(by_library_test)  // warns
KERNEL(by_float_test)  // warns
KERNEL(overwritten)  // fits
KERNEL(cleared)  // fits
KERNEL(retried)  // warns
KERNEL(retried_in_loop)  // warns
KERNEL(outer)  // fits
KERNEL(two_of_a_name)  // fits
KERNEL(unlaunched)  // none

int size_of(const void* tensor);
static void pick(int n) { if (n > 256) by_caller<<<1, 512>>>(0); else by_caller<<<1, 256>>>(0); }
void b1(int n) { if (n <= 256) pick(n); }
void b2(int n) { int t = n > 4096 ? 1024 : 256; if (n <= 4096) small_half<<<1, t>>>(0); }
void b3(int a, int b) { int x = std::min(a, 256), y = std::min(b, 256 / x); shared_out<<<1, dim3(x, y)>>>(0); }
void b4() { int t = 1024; while (t > 256) t /= 2; halved<<<1, t>>>(0); }
void b5(int n) { if (n % 256) by_remainder<<<1, n % 256>>>(0); }
void b6(int n) {
  int warps = n < 100 ? 4 : n < 1000 ? 8 : 32;
  dim3 block(32, warps);
  switch (warps) { case 4: case 8: paired_case<<<1, block>>>(0); }
}
void b7(int n) { for (int done = 0; done < n; done += 65535) chunked<<<dim3(1, std::min(n - done, 65535)), 64>>>(0); }
void b8(const void* t) { if (size_of(t) <= 256) same_question<<<1, std::min(size_of(t), 1024)>>>(0); }
void b9(int n) { if (is_supported(n)) by_library_test<<<1, std::min(n, 1024)>>>(0); }
void b10(int n) { if (log2f(n) <= 8) by_float_test<<<1, std::min(n, 1024)>>>(0); }
static int g_threads = 1024;
static void configure() { g_threads = 128; }
void b11() { configure(); overwritten<<<1, g_threads>>>(0); }
void b12() { struct { int threads, more; } it = {64, 1024}; it.more = 0; cleared<<<1, it.threads + it.more>>>(0); }
void b13() { retried<<<1, 1024>>>(0); if (cudaGetLastError()) retried<<<1, 256>>>(0); }
void b14() {
  for (int t = 1024; t >= 128; t /= 2) {
    retried_in_loop<<<1, t>>>(0);
    if (cudaGetLastError() == cudaSuccess) break;
  }
}
void b16(int n) {
  for (unsigned i = 0; i < n; ++i) puts("warming");
  for (int i = -1; i < 1; ++i) two_of_a_name<<<1, 64>>>(0);
}
__global__ void inner(float* p) { *p = 1; }
static float* prepared() { inner<<<1, 1024>>>(0); return nullptr; }
void b15() { outer<<<1, 64>>>(prepared()); }

// Each device answers for itself.

KERNEL(on_new)  // launch-bound, none
KERNEL(on_old)  // none, launch-bound
KERNEL(at_device_most)  // launch-bound
KERNEL(at_kernel_most)  // fits
KERNEL(from_static_table)  // launch-bound, fits
KERNEL(from_member)  // launch-bound, fits
KERNEL(from_global)  // launch-bound, fits
KERNEL(from_given_properties)  // launch-bound, fits
KERNEL(from_container)  // warns
KERNEL(by_clock)  // warns
KERNEL(gives_up)  // fits, shared-memory
KERNEL(large_tile)  // fits, none
KERNEL(small_tile)  // none, fits
KERNEL(caller_falls_back)  // fits, none
KERNEL(by_last_error)  // fits, none
KERNEL(catch_falls_back)  // fits, warns
KERNEL(declines)  // fits, warns
KERNEL(returns_error)  // fits, shared-memory
KERNEL(within_opt_in)  // fits
KERNEL(resident)  // fits
KERNEL(one_too_many)  // cooperative
KERNEL(opts_in_once)  // fits
KERNEL(asks_once)  // launch-bound, fits
KERNEL(by_flag)  // launch-bound, warns
KERNEL(by_member_flag)  // launch-bound, warns
KERNEL(by_virtual_getter)  // warns

struct Devices { int count; struct { int generation; } each[8]; };
static Devices survey() {
  Devices devices = {};
  cudaGetDeviceCount(&devices.count);
  for (int id = 0; id < devices.count && id < 8; ++id) devices.each[id].generation = major();
  return devices;
}
static const Devices& devices() { static Devices all = survey(); return all; }
struct Context { int breadth; Context(); void run(); };
Context::Context() : breadth(major() >= 9 ? 512 : 256) {}
void Context::run() { from_member<<<1, breadth>>>(0); }
static int g_generation;
static std::map<int, int> g_generations;
void start() { g_generation = major(); g_generations[0] = major(); }

void c1() { if (major() >= 9) on_new<<<1, 512>>>(0); else on_old<<<1, 512>>>(0); }
void c2() { cudaDeviceProp it; cudaGetDeviceProperties(&it, 0); at_device_most<<<1, it.maxThreadsPerBlock>>>(0); }
void c3() { cudaFuncAttributes it; cudaFuncGetAttributes(&it, at_kernel_most); at_kernel_most<<<1, it.maxThreadsPerBlock>>>(0); }
void c4() { int id; cudaGetDevice(&id); from_static_table<<<1, devices().each[id].generation >= 9 ? 512 : 256>>>(0); }
void c5() { from_global<<<1, g_generation >= 9 ? 512 : 256>>>(0); }
void c6(const cudaDeviceProp& it) { from_given_properties<<<1, it.major >= 9 ? 512 : 256>>>(0); }
void c7() { if (g_generations[0] >= 9) from_container<<<1, 512>>>(0); }
void c8() { int khz; cudaDeviceGetAttribute(&khz, cudaDevAttrClockRate, 0); if (khz > 1000000) by_clock<<<1, 512>>>(0); }
void c9() { CHECK(OPT_IN(gives_up, 100000)); gives_up<<<1, 32, 100000>>>(0); }
void c10() { if (!OPT_IN(large_tile, 100000)) large_tile<<<1, 32, 100000>>>(0); else small_tile<<<1, 32, 1000>>>(0); }
static void require(bool holds) { if (!holds) throw std::runtime_error("unsupported"); }
int try_loudly(float* p) {
  if (OPT_IN(caller_falls_back, 200000)) { puts("falling back"); return -1; }
  caller_falls_back<<<1, 32, 200000>>>(p);
  return 0;
}
void fall_back(float* p) { if (try_loudly(p)) small_tile<<<1, 32, 1000>>>(p); }
void by_errors(float* p) {
  OPT_IN(by_last_error, 200000);
  if (!cudaGetLastError()) by_last_error<<<1, 32, 200000>>>(p); else small_tile<<<1, 32, 1000>>>(p);
}
void by_exceptions(float* p) {
  try {
    require(!OPT_IN(catch_falls_back, 200000));
    catch_falls_back<<<1, 32, 200000>>>(p);
  } catch (...) {
    small_tile<<<1, 32, 1000>>>(p);
  }
}
bool try_large(float* p) {
  if (OPT_IN(declines, 200000)) return false;
  declines<<<1, 32, 200000>>>(p);
  return true;
}
cudaError_t reports() {
  if (auto error = OPT_IN(returns_error, 200000)) return error;
  returns_error<<<1, 32, 200000>>>(0);
  return cudaSuccess;
}
void c11(size_t bytes) {
  int most;
  cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
  OPT_IN(within_opt_in, most);
  if (bytes <= most) within_opt_in<<<1, 32, bytes>>>(0);
}
static void together(void (*kernel)(float*), int more) {
  int each, count;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, 128, 0);
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
  cudaLaunchCooperativeKernel((void*)kernel, each * count + more, 128, nullptr, 0, 0);
}
void c12() { together(resident, 0); together(one_too_many, 1); }
void c13() {
  static std::once_flag flag;
  static int generation;
  std::call_once(flag, [] { OPT_IN(opts_in_once, 60000); generation = major(); });
  opts_in_once<<<1, 32, 60000>>>(0);
  asks_once<<<1, generation >= 9 ? 512 : 256>>>(0);
}
static bool g_is_large;
struct Options { bool is_wide; };
void detect(Options* options) { if (major() >= 9) { g_is_large = true; options->is_wide = true; } }
void c15() { if (g_is_large) by_flag<<<1, 512>>>(0); }
void c16(Options* options) { if (options->is_wide) by_member_flag<<<1, 512>>>(0); }
struct Gpu { virtual bool is_new(); };
bool Gpu::is_new() { return major() >= 9; }
void c14(Gpu* gpu) { if (gpu->is_new()) by_virtual_getter<<<1, 512>>>(0); }

// The largest input.

KERNEL(rows_on_y)  // limit rows 1048560
KERNEL(rows_on_x)  // fits
KERNEL(short_rows)  // fits
KERNEL(too_much_memory)  // fits
KERNEL(type_guarded)  // limit rows 65535
KERNEL(padded)  // limit columns 256
KERNEL(staged)  // limit floats 12288
KERNEL(staged_more)  // limit floats 58112, limit floats 16384

void d1(int rows) { rows_on_y<<<dim3(1, (rows + 15) / 16), 64>>>(0); }
void d2(long rows) { rows_on_x<<<(rows + 63) / 64, 64>>>(0); }
void d3(unsigned short rows) { short_rows<<<dim3(1, rows), 64>>>(0); }
void d4(size_t rows) { float* p; cudaMalloc(&p, rows << 24); too_much_memory<<<dim3(1, rows), 64>>>(p); }
void d5(long rows) { assert(rows <= 2147483647); type_guarded<<<dim3(1, rows), 64>>>(0); }
void d6(int columns) { int t = 1; while (t < columns) t *= 2; padded<<<1, t>>>(0); }
void d7(int floats) { staged<<<1, 64, floats * sizeof(float)>>>(0); }
void d8(int floats) { OPT_IN(staged_more, floats * 4); staged_more<<<1, 64, floats * 4>>>(0); }

KERNEL(rows_of_warps)  // fits
void e1(int n) {
  cudaDeviceProp it;
  cudaGetDeviceProperties(&it, 0);
  rows_of_warps<<<1, dim3(it.warpSize, n > 5 ? 4 : 2)>>>(0);
}

// Three structs have a field of one name, and only two hold something of the device.
KERNEL(by_namesake_field)  // launch-bound
struct Card { int flavour; };
struct Request { int flavour; };
void e2(Card* card) { card->flavour = major(); }
struct Queue { int flavour; };
Queue* e2b() { return new Queue{major()}; }
void e3(Request* request) { if (request->flavour == 3) by_namesake_field<<<1, 512>>>(0); }

// A wrapper picks one of two ways to launch, by an answer that it keeps in a container.
KERNEL(either_way)  // launch-bound
static bool is_recent(const void* kernel) {
  static std::map<const void*, bool> cache;
  if (!cache.count(kernel)) cache.emplace(kernel, major() >= 9);
  return cache[kernel];
}
void e4(cudaLaunchAttribute* attributes, int count) {
  if (is_recent((const void*)either_way)) {
    cudaLaunchConfig_t config{dim3(1), dim3(512), 0, 0, attributes, (unsigned)count};
    cudaLaunchKernelEx(&config, either_way, (float*)0);
    return;
  }
  either_way<<<1, 512>>>(0);
}

// A check of results returns whichever way it goes, so what follows does not depend on it.
KERNEL(after_a_check)  // launch-bound
KERNEL(after_a_gate)  // launch-bound, none
static int same(const char* one, const char* other, int rows, int columns) {
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column++)
      if (one[row * columns + column] != other[row * columns + column]) return 0;
  return 1;
}
static void insist(int least) { for (int i = 0; i < 2; i++) if (major() + i < least) exit(1); }
void f1(const char* one, const char* other) {
  printf("%d", same(one, other, 100000 * major(), 4));
  after_a_check<<<1, 512>>>(0);
}
void f2() { insist(8); after_a_gate<<<1, 512>>>(0); }

// Globals that are worked out before main.
KERNEL(set_before_main)  // launch-bound
KERNEL(changed_after_main)  // limit changed_threads 256
static int warps() { return 16; }
static int start_threads = warps() * 32, changed_threads = warps() * 32;
void f3() { set_before_main<<<1, start_threads>>>(0); }
void f4(int n) { changed_threads = n; }
void f5() { changed_after_main<<<1, changed_threads>>>(0); }

KERNEL(as_any_node)  // launch-bound
void f6(float* p, cudaGraph_t graph) {
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeKernel};
  void* arguments[] = {&p};
  parameters.kernel.func = (void*)as_any_node;
  parameters.kernel.gridDim.x = parameters.kernel.gridDim.y = parameters.kernel.gridDim.z = 1;
  parameters.kernel.blockDim.x = 512;
  parameters.kernel.blockDim.y = parameters.kernel.blockDim.z = 1;
  parameters.kernel.kernelParams = arguments;
  cudaGraphNode_t node;
  cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters);
}

// Every memory size that the product comes in holds the first, and none the second.
KERNEL(if_memory_allows)  // launch-bound
KERNEL(if_memory_is_vast)  // none
void f7() {
  cudaDeviceProp it;
  cudaGetDeviceProperties(&it, 0);
  if (it.totalGlobalMem > (size_t)3 << 30) if_memory_allows<<<1, 512>>>(0);
  if (it.totalGlobalMem > (size_t)1 << 40) if_memory_is_vast<<<1, 512>>>(0);
}

// Work is cut into chunks of 64 MiB. That is no promise that 67 million rows of one byte will launch.
KERNEL(in_chunks)  // warns
void g1(long rows, size_t row_bytes) {
  in_chunks<<<dim3(1, std::min<long>(rows, std::max(int((1 << 26) / row_bytes), 1))), 64>>>(0);
}

// Two launchers have their own words for one field.
KERNEL(first_word)  // limit tokens 65535
KERNEL(second_word)  // limit channels 65535
struct Tensor { int op, extent; };
static void by_tokens(const Tensor* t) { const int tokens = t->extent; first_word<<<dim3(1, tokens), 64>>>(0); }
static void by_channels(const Tensor* t) { const int channels = t->extent; second_word<<<dim3(1, channels), 64>>>(0); }
void g2(const Tensor* t) { if (t->op) by_tokens(t); else by_channels(t); }
