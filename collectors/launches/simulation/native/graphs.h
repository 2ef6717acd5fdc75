// Graphs. A node is judged when it is added or changed, and counted each time that its graph is launched.
// Nodes run in the order in which they were added. Part of stand_in.cpp.
#pragma once

namespace {

// As cudaGraphNodeType.
enum NodeKind { kKernelNode, kCopyNode, kFillNode, kHostNode, kChildNode, kEmptyNode, kAllocationNode = 10, kBranchNode = 13 };

struct Graph;
struct HostCall { void (*function)(void*); void* data; };

struct Node {
  NodeKind kind;
  Request request;
  Copy3d copy;  // with no extent if we were not told what it copies
  HostCall call;
  Graph* child;
  Node* origin;  // in a copy of a graph
};

struct Graph {
  List<Node*> nodes;
  bool is_captured, is_invalid;
};

pthread_rwlock_t callbacks = PTHREAD_RWLOCK_INITIALIZER;  // each that is running holds it for reading

// A callback may wait for its caller, as for a mutex. So it has a thread, and its caller waits only so long.
void call_on_thread(HostCall call) {
  pthread_t thread;
  auto body = [](void* own) -> void* {
    const HostCall call = *static_cast<HostCall*>(own);
    pthread_rwlock_rdlock(&callbacks);
    call.function(call.data);
    return pthread_rwlock_unlock(&callbacks), free(own), nullptr;
  };
  if (pthread_create(&thread, nullptr, body, make(call))) return call.function(call.data);
  timespec limit;
  clock_gettime(CLOCK_REALTIME, &limit);
  ++limit.tv_sec;
  if (pthread_timedjoin_np(thread, nullptr, &limit)) pthread_detach(thread);
}

// Those up to `create_graph` need the lock.

Node* add_node(Graph* graph, const Node& node) {
  graph->nodes.add(make(node));
  return graph->nodes.end()[-1];
}

Graph* copy_of(const Graph* graph) {
  Graph* made = make<Graph>();
  for (Node* node : graph->nodes) {
    Node* twin = add_node(made, *node);
    twin->origin = node, twin->child = node->child ? copy_of(node->child) : nullptr;
  }
  return made;
}

void clear(Graph* graph) {
  for (Node* node : graph->nodes) free(node);
  free(graph->nodes.items);
  graph->nodes = {};
}

void run(const Graph* graph) {
  for (size_t n = 0; n < graph->nodes.size; ++n) {
    const Node node = *graph->nodes.items[n];
    if (node.kind == kKernelNode) record(node.request);
    if (node.child) run(node.child);
    if (node.kind == kCopyNode && !node.copy.extent.width) {
      ++device_work, note_read(kUnchangeable);
    } else if (node.kind == kCopyNode || node.kind == kHostNode) {
      pthread_mutex_unlock(&mutex);
      if (node.kind == kCopyNode) copy_3d(&node.copy); else call_on_thread(node.call);
      pthread_mutex_lock(&mutex);
    }
  }
}

int create_graph(Graph** graph) { return *graph = make<Graph>(), 0; }

int copy_graph(Graph** result, const Graph* graph) {
  if (!graph) return kInvalidValue;
  Lock lock;
  return *result = copy_of(graph), 0;
}

int destroy_graph(Graph* graph) {
  if (!graph) return kInvalidValue;
  Lock lock;
  return clear(graph), 0;
}

// The runtime's parameters for a kernel node, the driver's, and HIP's.
struct RuntimeNode {
  Handle function;
  Dim grid, block;
  uint32_t shared;
  void **arguments, **extra;
  const void* handle() const { return function; }
};
struct DriverNode : abi::KernelNode {
  const void* handle() const { return function ? function : kernel; }
};
struct HipNode {
  Dim block;
  void** extra;
  Handle function;
  Dim grid;
  void** arguments;
  uint32_t shared;
  const void* handle() const { return function; }
};

template <class Parameters>
int set_kernel_node(Node* node, const Parameters* it) {
  if (!node || !it || node->kind != kKernelNode) return kInvalidValue;
  Lock lock;
  const Request request = {it->handle(), it->grid, it->block, node->request.cluster, node->request.flags, it->shared};
  const int error = judge(request);
  if (!error) node->request = request;
  return error;
}

template <class Parameters>
int get_kernel_node(const Node* node, Parameters* it) {
  if (!node || node->kind != kKernelNode) return kInvalidValue;
  // No kernel runs, so its arguments are not kept. Each reads as zero.
  static char zeros[32 << 10];
  static void* arguments[1024];
  for (void*& argument : arguments) argument = zeros;
  it->function = const_cast<Handle>(node->request.handle), it->arguments = arguments, it->extra = nullptr;
  it->grid = node->request.grid, it->block = node->request.block, it->shared = node->request.shared;
  return 0;
}

int add(Node** result, Graph* graph, const Node& node) {
  if (!result || !graph) return kInvalidValue;
  Lock lock;
  return *result = add_node(graph, node), 0;
}

template <class Parameters>
int add_kernel_node(Node** result, Graph* graph, Handle, size_t, const Parameters* it) {
  Node node = {kKernelNode};
  const int error = set_kernel_node(&node, it);
  return error ? error : add(result, graph, node);
}

template <NodeKind kind>
int add_plain_node(Node** result, Graph* graph) { return add(result, graph, {kind}); }

int add_copy_node(Node** result, Graph* graph, Handle, size_t, const Copy3d* it) { return add(result, graph, {kCopyNode, {}, *it}); }

int add_linear_copy_node(Node** result, Graph* graph, Handle, size_t, char* to, char* from, size_t size) {
  const Copy3d it = {nullptr, {}, {from, size, size, 1}, nullptr, {}, {to, size, size, 1}, {size, 1, 1}};
  return size ? add_copy_node(result, graph, nullptr, 0, &it) : add_plain_node<kEmptyNode>(result, graph);
}

int add_host_node(Node** result, Graph* graph, Handle, size_t, const HostCall* call) {
  return add(result, graph, {kHostNode, {}, {}, *call});
}

int add_child_node(Node** result, Graph* graph, Handle, size_t, const Graph* child) {
  Node node = {kChildNode};
  const int error = copy_graph(&node.child, child);
  return error ? error : add(result, graph, node);
}

struct AnyNode { int kind, reserved[3]; char parameters[1]; };
struct Branches { uint64_t condition; int kind; unsigned count; Graph** bodies; };
struct Allocation { char pool[88]; Handle access; size_t access_count, size; void* address; };

// A kernel would choose among the bodies, so each is taken to run once.
int add_branches(Node** result, Graph* graph, Branches* it) {
  Node node = {kBranchNode, {}, {}, {}, make<Graph>()};
  it->bodies = static_cast<Graph**>(calloc(it->count + 1, sizeof(Graph*)));
  Node* body;
  for (unsigned n = 0; n < it->count; ++n) add(&body, node.child, {kChildNode, {}, {}, {}, it->bodies[n] = make<Graph>()});
  return add(result, graph, node);
}

// Its memory is never given back, and so is not charged.
int add_allocation(Node** result, Graph* graph, Handle, size_t, Allocation* it) {
  if (const int error = reserve_range(&it->address, it->size, 0)) return error;
  return add(result, graph, {kAllocationNode});
}

template <class Parameters>
int add_any_node(Node** result, Graph* graph, Handle, size_t, AnyNode* it) {
  void* own = it->parameters;
  if (it->kind == kKernelNode) return add_kernel_node(result, graph, nullptr, 0, static_cast<const Parameters*>(own));
  if (it->kind == kHostNode) return add_host_node(result, graph, nullptr, 0, static_cast<const HostCall*>(own));
  if (it->kind == kChildNode) return add_child_node(result, graph, nullptr, 0, *static_cast<Graph* const*>(own));
  if (it->kind == kBranchNode) return add_branches(result, graph, static_cast<Branches*>(own));
  if (it->kind == kAllocationNode) return add_allocation(result, graph, nullptr, 0, static_cast<Allocation*>(own));
  return it->kind < kBranchNode ? add(result, graph, {NodeKind(it->kind)}) : unsupported("a graph node newer than CUDA 13.0");
}

template <class Parameters>
int add_any_node_with_edges(Node** result, Graph* graph, Handle, Handle, size_t, AnyNode* it) {
  return add_any_node<Parameters>(result, graph, nullptr, 0, it);
}

int set_node_attribute(Node* node, int id, const void* value) {
  Request request = node->request;
  int error = apply_attribute(request, id, value);
  Lock lock;
  if (!error && !(error = judge(request))) node->request = request;
  return error;
}

int find_copied_node(Node** result, const Node* origin, const Graph* graph) {
  for (Node* node : graph->nodes)
    if (node->origin == origin) return *result = node, 0;
  return kInvalidValue;
}

template <class Parameters>
int set_executable_node(const Graph* executable, const Node* origin, const Parameters* it) {
  Node* node;
  return find_copied_node(&node, origin, executable) ? kInvalidValue : set_kernel_node(node, it);
}

int update_executable(Graph* executable, const Graph* graph, int* outcome) {
  Lock lock;
  const bool is_alike = executable->nodes.size == graph->nodes.size;
  if (outcome) *outcome = is_alike ? 0 : 2;  // the topology has changed
  if (!is_alike) return kGraphUpdateFailed;
  Graph* fresh = copy_of(graph);
  for (size_t n = 0; n < fresh->nodes.size; ++n) fresh->nodes.items[n]->origin = executable->nodes.items[n]->origin;
  clear(executable);
  return executable->nodes = fresh->nodes, free(fresh), 0;
}

int hip_update_executable(Graph* executable, const Graph* graph, Handle, int* outcome) {
  return update_executable(executable, graph, outcome);
}

int graph_nodes(const Graph* graph, Node** nodes, size_t* count) {
  if (!graph || !count) return kInvalidValue;
  for (size_t n = 0; nodes && n < *count; ++n) nodes[n] = n < graph->nodes.size ? graph->nodes.items[n] : nullptr;
  if (!nodes || *count > graph->nodes.size) *count = graph->nodes.size;
  return 0;
}

int node_kind(const Node* node, int* kind) { return *kind = node->kind, 0; }

}  // namespace
