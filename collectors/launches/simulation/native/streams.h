// Streams, events and launches. All work is done by the time that its call returns. Part of stand_in.cpp.
#pragma once

namespace {

struct Stream { Graph* capture; unsigned flags; int priority; };
struct Event { Graph* capture; uint64_t work; };

// The legacy stream is 0 or 1, and a thread's own is 2. Only that one can be captured, so it stands for all three.
Stream& stream_of(Stream* handle) {
  static thread_local Stream own;
  return uintptr_t(handle) > 2 ? *handle : own;
}

Graph* capture_of(Stream* handle) {
  Graph* graph = stream_of(handle).capture;
  return graph && graph->is_captured ? graph : nullptr;
}

int create_stream(Stream** stream) { return *stream = make<Stream>(), 0; }
int create_stream_with(Stream** stream, unsigned flags) { return *stream = make<Stream>({nullptr, flags, 0}), 0; }

int create_ranked_stream(Stream** stream, unsigned flags, int priority) {
  return *stream = make<Stream>({nullptr, flags, priority}), 0;
}

int stream_flags(Stream* stream, unsigned* flags) { return *flags = stream_of(stream).flags, 0; }
int stream_priority(Stream* stream, int* priority) { return *priority = stream_of(stream).priority, 0; }
int handle_as_id(Handle handle, uint64_t* id) { return *id = uintptr_t(handle), 0; }

int query() {
  Lock lock;
  return note_wait(), 0;
}

int wait() {
  if (!pthread_rwlock_wrlock(&callbacks)) pthread_rwlock_unlock(&callbacks);
  return query();
}

int queued_copy(char* to, char* from, size_t size, Stream* stream) {
  Node* node;
  Graph* graph = capture_of(stream);
  return graph ? add_linear_copy_node(&node, graph, nullptr, 0, to, from, size) : copy(to, from, size);
}

int runtime_queued_copy(char* to, char* from, size_t size, int, Stream* stream) { return queued_copy(to, from, size, stream); }

int create_event(Event** event) { return *event = make<Event>(), 0; }
int destroy_event(Event* event) { return free(event), 0; }
int record_event(Event* event, Stream* stream) { return event ? *event = {capture_of(stream), device_work}, 0 : kInvalidHandle; }

int wait_for_event(Stream* stream, const Event* event) {
  if (event && event->capture && event->capture->is_captured) stream_of(stream).capture = event->capture;
  return 0;
}

// A millisecond for each launch, so that a benchmark's loop is short and nothing divides by zero.
int elapsed_time(float* milliseconds, const Event* start, const Event* end) {
  if (!start || !end) return kInvalidHandle;
  Lock lock;
  note_results(kChangeable);
  *milliseconds = (end->work > start->work ? end->work - start->work : 1) * (settings().change_stride ? 4.f : 1.f);
  return 0;
}

int begin_capture_into(Stream* stream, Graph* graph) {
  if (capture_of(stream)) return kIllegalState;
  return graph->is_captured = true, stream_of(stream).capture = graph, 0;
}

int begin_capture(Stream* stream) { return begin_capture_into(stream, make<Graph>()); }

int end_capture(Stream* stream, Graph** result) {
  Graph* graph = capture_of(stream);
  if (!graph) return kIllegalState;
  graph->is_captured = false;
  if (result) *result = graph->is_invalid ? nullptr : graph;
  return graph->is_invalid ? kCaptureInvalidated : 0;
}

int capture_info(Stream* stream, int* status, uint64_t* id, Graph** result, Handle* nodes, Handle* edges, size_t* count) {
  Graph* graph = capture_of(stream);
  if (status) *status = graph ? 1 + graph->is_invalid : 0;
  if (id) *id = uintptr_t(graph);
  if (result) *result = graph;
  if (nodes) *nodes = nullptr;
  if (edges) *edges = nullptr;
  if (count) *count = 0;
  return 0;
}

int capture_graph(Stream* stream, int* status, uint64_t* id, Graph** graph, Handle* nodes, size_t* count) {
  return capture_info(stream, status, id, graph, nodes, nullptr, count);
}

int capture_id(Stream* stream, int* status, uint64_t* id) { return capture_graph(stream, status, id, nullptr, nullptr, nullptr); }
int capture_status(Stream* stream, int* status) { return capture_id(stream, status, nullptr); }

int call_host(Stream* stream, void (*function)(void*), void* data) {
  Node* node;
  if (Graph* graph = capture_of(stream)) return add(&node, graph, {kHostNode, {}, {}, {function, data}});
  return query(), call_on_thread({function, data}), 0;
}

int call_back(Stream* stream, void (*function)(Stream*, int, void*), void* data) {
  struct Callback { Stream* stream; void (*function)(Stream*, int, void*); void* data; };
  auto call = [](void* own) {
    const Callback it = *static_cast<Callback*>(own);
    free(own), it.function(it.stream, 0, it.data);
  };
  return call_host(stream, call, make<Callback>({stream, function, data}));
}

int launch_graph(const Graph* executable, Stream* stream) {
  Node* node;
  if (!executable) return kInvalidValue;
  if (Graph* graph = capture_of(stream)) return add_child_node(&node, graph, nullptr, 0, executable);
  Lock lock;
  return run(executable), 0;
}

// Kokkos learns which architecture its code is for from a kernel that stores __CUDA_ARCH__, and stops without it.
// That is the one result that we know. It needs the lock.
void answer_architecture_query(const Request& request, void** arguments) {
  if (request.block.x != 1 || !arguments) return;
  const Function& function = *resolve(request.handle);
  if (!strstr(function.name, "query_cuda_kernel_archEPi")) return;
  char* result = *static_cast<char**>(arguments[0]);
  const int architecture = 10 * function.attributes[kPtxVersion];
  if (Block* block = block_at(result)) begin_write(block, result, sizeof(int)), memcpy(result, &architecture, sizeof(int));
}

int launch(const Request& request, Stream* stream, void** arguments) {
  Lock lock;
  Graph* graph = capture_of(stream);
  const int error = judge(request);
  if (graph && error) graph->is_invalid = true;
  else if (graph) add_node(graph, {kKernelNode, request});
  else if (!error) record(request), answer_architecture_query(request, arguments);
  return error;
}

template <uint32_t flags, class Size>
int runtime_launch(const void* handle, Dim grid, Dim block, void** arguments, Size shared, Stream* stream) {
  return launch({handle, grid, block, {}, flags, shared}, stream, arguments);
}

template <uint32_t flags>
int driver_launch(const void* handle, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x, uint32_t block_y,
                  uint32_t block_z, uint32_t shared, Stream* stream, void** arguments) {
  return launch({handle, {x, y, z}, {block_x, block_y, block_z}, {}, flags, shared}, stream, arguments);
}

template <class Config>
int extended_launch(const Config* config, const void* handle, void** arguments) {
  Request request;
  const int error = request_of(handle, config, request);
  return error ? error : launch(request, static_cast<Stream*>(config->stream), arguments);
}

// Its grid counts work-items.
int hip_item_launch(const void* handle, uint32_t x, uint32_t y, uint32_t z, uint32_t block_x, uint32_t block_y,
                    uint32_t block_z, size_t shared, Stream* stream, void** arguments) {
  const Dim grid = {groups(x, block_x), groups(y, block_y), groups(z, block_z)};
  return launch({handle, grid, {block_x, block_y, block_z}, {}, 0, shared}, stream, arguments);
}

// <<<>>> pushes its shape, evaluates its arguments, which may launch too, and pops it.
struct Chevrons { Dim grid, block; size_t shared; Handle stream; };
thread_local Chevrons pushed[16];
thread_local unsigned push_count;

int push_shape(Dim grid, Dim block, size_t shared, Handle stream) { return pushed[push_count++ % 16] = {grid, block, shared, stream}, 0; }

int pop_shape(Dim* grid, Dim* block, size_t* shared, Handle* stream) {
  if (!push_count) return kMissingConfiguration;
  const Chevrons& it = pushed[--push_count % 16];
  return *grid = it.grid, *block = it.block, *shared = it.shared, *stream = it.stream, 0;
}

}  // namespace
