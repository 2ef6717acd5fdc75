// Preloaded into a simulated program, in place of the CUDA runtime, the CUDA driver and the HIP runtime.
// It exports none of their names: functions.toml gives each of those an operation from the table below, and
// loader.cpp points it there. All that depends on the device is asked of the device.
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <time.h>

#include <new>

#include "ask.h"
#include "containers.h"
#include "cuda_abi.h"
#include "images.h"

namespace {

using abi::Handle;

// The three interfaces number their errors alike.
enum Error {
  kInvalidValue = 1, kOutOfMemory = 2, kInvalidPitch = 12, kInvalidSymbol = 13, kMissingConfiguration = 52,
  kInvalidFunction = 98, kInvalidDevice = 101, kNoImage = 209, kUnsupportedLimit = 215, kFileNotFound = 301,
  kInvalidHandle = 400, kIllegalState = 401, kNotFound = 500, kAlreadyRegistered = 712, kNotSupported = 801,
  kCaptureInvalidated = 901, kGraphUpdateFailed = 910
};

}  // namespace

#include "device.h"
#include "memory.h"
#include "modules.h"
#include "kernels.h"
#include "graphs.h"
#include "streams.h"
#include "compilers.h"
#include "others.h"

namespace {

// A runtime's function leaves its error for cudaGetLastError, and the driver's does not.
template <class Signature, Signature* function> struct Noting;
template <class... Arguments, int (*function)(Arguments...)>
struct Noting<int(Arguments...), function> {
  static int call(Arguments... arguments) { return noted(function(arguments...)); }
};

struct Operation { const char* name; const void *for_driver, *for_runtime; };

#define AS(name, ...) {#name, (void*)&__VA_ARGS__, (void*)&Noting<decltype(__VA_ARGS__), __VA_ARGS__>::call}
#define CALL(name) AS(name, name)
#define PLAIN(name, ...) {#name, (void*)&__VA_ARGS__, (void*)&__VA_ARGS__}

// `PYTHONPATH=src pytest` would drop the module that watches Triton.
__attribute__((constructor)) void keep_python_hook() {
  const char *hook = getenv("BOUNDWATCH_SIMULATION_PYTHON"), *path = getenv("PYTHONPATH");
  char* joined;
  if (hook && !(path && strstr(path, hook)) && asprintf(&joined, "PYTHONPATH=%s%s%s", hook, path ? ":" : "", path ? path : "") > 0)
    putenv(joined);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const Operation boundwatch_operations[] = {
    PLAIN(base, __ehdr_start), PLAIN(entries, boundwatch_entries), PLAIN(compilers, compilers),
    PLAIN(peek_at_error, peek_at_error), PLAIN(take_error, take_error), PLAIN(error_name, error_text<kRuntimeName>),
    PLAIN(error_string, error_text<kRuntimeString>), PLAIN(channel_description, channel_description),
    PLAIN(register_module, register_module), PLAIN(private_table, private_table),
    PLAIN(nvrtc_compile, compile<kCuda>), PLAIN(hiprtc_compile, compile<kHip>),
    CALL(succeed), CALL(new_handle),
    AS(give_zero, give<int, 0>), AS(give_one, give<int, 1>), AS(give_two, give<int, 2>),
    AS(give_granularity, give<size_t, (2<<20)>), AS(give_zero_second, give_second<int, 0>),
    AS(give_cuda_12, give<int, 12090>), AS(give_cuda_13, give<int, 13000>), AS(give_hip_5, give<int, 50221153>),
    AS(give_hip_6, give<int, 60342134>), AS(give_context_version, give_second<unsigned, 3020>),
    AS(cuda_device_attribute, device_attribute<kCuda>), AS(hip_device_attribute, device_attribute<kHip>),
    AS(cuda_12_properties, device_properties<kCuda12>), AS(cuda_13_properties, device_properties<kCuda13>),
    AS(hip_5_properties, device_properties<kHip5>), AS(hip_6_properties, device_properties<kHip6>),
    CALL(device_name), CALL(device_uuid), CALL(device_bus), CALL(device_memory), CALL(device_by_number),
    CALL(use_device), CALL(compute_capability), CALL(priority_range), CALL(get_limit), CALL(set_limit),
    CALL(reset_device),
    CALL(get_context), CALL(retain_context), CALL(context_of_stream), CALL(context_state),
    AS(driver_error_name, driver_error_text<kDriverName>),
    AS(driver_error_string, driver_error_text<kRuntimeString>),
    AS(allocate_device, allocate<kDevice>), AS(allocate_host, allocate<kHost>),
    AS(allocate_managed, allocate<kManaged>), CALL(allocate_rows), CALL(allocate_3d), CALL(release),
    CALL(register_host_memory), CALL(mapped_address), CALL(memory_info), CALL(reserve_range), CALL(create_pages),
    CALL(release_pages),
    CALL(copy), CALL(copy_peer), CALL(copy_rows), CALL(copy_3d), CALL(driver_copy_2d), CALL(read_array),
    CALL(fill_bytes), AS(fill_16, fill<uint16_t>), AS(fill_32, fill<uint32_t>), CALL(fill_rows), CALL(fill_3d),
    CALL(pointer_attributes), AS(hip_5_pointer_attributes, hip_pointer_attributes<true>),
    AS(hip_6_pointer_attributes, hip_pointer_attributes<false>), CALL(address_range), CALL(pointer_attribute),
    CALL(pointer_attribute_list),
    CALL(register_function), CALL(register_variable), CALL(register_managed), CALL(hip_register_managed),
    CALL(symbol_address), CALL(symbol_size), CALL(copy_to_symbol), CALL(copy_from_symbol),
    CALL(load_file), CALL(load_image), CALL(load_image_with), CALL(load_library_file), CALL(load_library),
    CALL(module_function), CALL(module_function_count), CALL(module_functions), CALL(module_variable),
    CALL(same_module), CALL(same_function), CALL(function_name), CALL(function_module),
    CALL(function_attribute), CALL(cuda_function_attributes), CALL(hip_function_attributes),
    CALL(set_function_attribute), CALL(set_kernel_attribute), CALL(active_blocks), CALL(available_shared),
    CALL(best_block), CALL(hip_best_block),
    AS(runtime_active_clusters, cluster_occupancy<abi::RuntimeConfig, false>),
    AS(driver_active_clusters, cluster_occupancy<abi::LaunchConfig, false>),
    AS(runtime_largest_cluster, cluster_occupancy<abi::RuntimeConfig, true>),
    AS(driver_largest_cluster, cluster_occupancy<abi::LaunchConfig, true>),
    CALL(create_graph), CALL(copy_graph), CALL(destroy_graph), AS(add_opaque_copy_node, add_plain_node<kCopyNode>),
    AS(add_fill_node, add_plain_node<kFillNode>), AS(add_empty_node, add_plain_node<kEmptyNode>),
    CALL(add_host_node), CALL(add_child_node), CALL(set_node_attribute), CALL(find_copied_node),
    CALL(update_executable), CALL(hip_update_executable), CALL(graph_nodes), CALL(node_kind),
    AS(runtime_add_kernel_node, add_kernel_node<RuntimeNode>),
    AS(runtime_set_kernel_node, set_kernel_node<RuntimeNode>),
    AS(runtime_get_kernel_node, get_kernel_node<RuntimeNode>),
    AS(runtime_set_executable_node, set_executable_node<RuntimeNode>),
    AS(driver_add_kernel_node, add_kernel_node<DriverNode>),
    AS(driver_set_kernel_node, set_kernel_node<DriverNode>),
    AS(driver_get_kernel_node, get_kernel_node<DriverNode>),
    AS(driver_set_executable_node, set_executable_node<DriverNode>),
    AS(hip_add_kernel_node, add_kernel_node<HipNode>), AS(hip_set_kernel_node, set_kernel_node<HipNode>),
    AS(hip_get_kernel_node, get_kernel_node<HipNode>), AS(hip_set_executable_node, set_executable_node<HipNode>),
    AS(runtime_add_any_node, add_any_node<RuntimeNode>),
    AS(runtime_add_any_node_with_edges, add_any_node_with_edges<RuntimeNode>),
    AS(driver_add_any_node, add_any_node<DriverNode>),
    AS(driver_add_any_node_with_edges, add_any_node_with_edges<DriverNode>),
    CALL(create_stream), CALL(create_stream_with), CALL(create_ranked_stream), CALL(stream_flags),
    CALL(stream_priority), CALL(handle_as_id), CALL(wait), CALL(create_event), CALL(destroy_event),
    CALL(record_event), CALL(wait_for_event), CALL(elapsed_time),
    CALL(begin_capture), CALL(begin_capture_into), CALL(end_capture), CALL(capture_info), CALL(capture_graph),
    CALL(capture_id), CALL(capture_status), CALL(call_host), CALL(call_back), CALL(launch_graph),
    AS(runtime_launch, runtime_launch<0, size_t>), AS(cooperative_launch, runtime_launch<kCooperative, size_t>),
    AS(hip_cooperative_launch, runtime_launch<kCooperative, uint32_t>), AS(driver_launch, driver_launch<0>),
    AS(driver_cooperative_launch, driver_launch<kCooperative>),
    AS(runtime_extended_launch, extended_launch<abi::RuntimeConfig>),
    AS(driver_extended_launch, extended_launch<abi::LaunchConfig>), CALL(hip_item_launch), CALL(push_shape),
    CALL(pop_shape),
    CALL(query), CALL(runtime_queued_copy), CALL(queued_copy), CALL(add_copy_node), CALL(add_linear_copy_node),
    CALL(contexts_of_stream), PLAIN(kernel_name, kernel_name),
    CALL(add_allocation), CALL(create_link), CALL(link_data), CALL(link_file), CALL(complete_link), CALL(destroy_link),
    CALL(old_driver_entry), CALL(driver_entry), AS(runtime_12_entry, runtime_entry<12090>),
    AS(runtime_13_entry, runtime_entry<13000>),
    {},
};
