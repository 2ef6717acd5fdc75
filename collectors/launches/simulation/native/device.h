// Questions about the device, its one context, and errors. Part of stand_in.cpp.
#pragma once

namespace {

// In the order of Responder.settings.
struct Settings { int64_t memory_bytes, sm_count, warp, plain_grid[3], change_stride, change, patience_ms; };

pid_t simulated_process;  // this one, once it has used the device

// A test runner hides a crash from whoever started it.
void report_crash(int number) {
  if (simulated_process == getpid()) {
    alarm(5);  // the crash may have left the heap locked
    ask("crashed", {number}, program_invocation_short_name);
  }
  raise(number);
}

__attribute__((constructor)) void watch_for_crashes() {
  struct sigaction action = {}, present;
  action.sa_handler = report_crash, action.sa_flags = SA_RESETHAND | SA_NODEFER;
  const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  for (int number : numbers)
    if (getenv("BOUNDWATCH_SIMULATION_SOCKET") && !sigaction(number, nullptr, &present) && present.sa_handler == SIG_DFL)
      sigaction(number, &action, nullptr);
}

const Settings& settings() {
  static Settings known;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    simulated_process = getpid();
    const Answer answer = ask("settings");
    if (answer.size == sizeof known) memcpy(&known, answer.bytes, sizeof known);
  });
  return known;
}

// For answers that never change. It needs the lock.
const Answer& ask_once(const char* topic, Numbers numbers) {
  struct Question { const char* topic; int64_t numbers[5]; } question = {topic, {}};
  static Map<Question, Answer*> answers;
  memcpy(question.numbers, numbers.at, sizeof question.numbers);
  if (Answer** known = answers.find(question)) return **known;
  return **answers.put(question, new (malloc(sizeof(Answer))) Answer(ask(topic, numbers)));
}

int unsupported(const char* what) {
  ask("unsupported", {}, what);
  return kNotSupported;
}

// The next three lists are those of properties.py and errors.py.
enum Api { kCuda, kHip };
enum Layout { kCuda12, kCuda13, kHip5, kHip6 };
enum Text { kRuntimeName, kRuntimeString, kDriverName };

template <Api api>
int device_attribute(int* value, int which, int device) {
  if (device || !value) return device ? kInvalidDevice : kInvalidValue;
  Lock lock;
  const Answer& answer = ask_once("attribute", {api, which});
  if (!answer.error()) *value = answer[1];
  return answer.error();
}

template <Layout layout>
int device_properties(void* properties, int device) {
  if (device || !properties) return device ? kInvalidDevice : kInvalidValue;
  Lock lock;
  const Answer& answer = ask_once("properties", {layout});
  memcpy(properties, answer.bytes, answer.size);
  return 0;
}

int device_name(char* name, int size, int device) {
  Lock lock;
  snprintf(name, size, "%s", ask_once("properties", {kCuda13}).bytes);
  return device ? kInvalidDevice : 0;
}

int device_uuid(char* uuid, int device) {
  Lock lock;
  const Answer& answer = ask_once("properties", {kCuda13});
  if (answer.size) memcpy(uuid, answer.bytes + 256, 16);
  return device ? kInvalidDevice : 0;
}

int device_bus(char* bus, int size, int) { return snprintf(bus, size, "0000:01:00.0"), 0; }
int device_memory(size_t* bytes, int) { return *bytes = settings().memory_bytes, 0; }
int device_by_number(int* device, int number) { return *device = 0, number ? kInvalidDevice : 0; }
int use_device(int device) { return device ? kInvalidDevice : 0; }

int compute_capability(int* major, int* minor, int device) {
  device_attribute<kCuda>(major, 75, device);
  return device_attribute<kCuda>(minor, 76, device);
}

int priority_range(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return 0;
}

// Stack, printf buffer, heap, and four of less note, with an H100's defaults.
size_t limits[] = {1024, 8650752, 8388608, 2, 2048, 64, 0};
int get_limit(size_t* value, unsigned which) { return which < 7 ? *value = limits[which], 0 : kUnsupportedLimit; }
int set_limit(unsigned which, size_t value) { return which < 7 ? limits[which] = value, 0 : kUnsupportedLimit; }

char context;

int get_context(Handle* handle) {
  if (handle) *handle = &context;
  return 0;
}

int retain_context(Handle* handle, int device) { return device ? kInvalidDevice : get_context(handle); }
int context_of_stream(Handle, Handle* handle) { return get_context(handle); }
int contexts_of_stream(Handle, Handle* handle, Handle* green) { return green ? *green = nullptr : nullptr, get_context(handle); }
int context_state(int, unsigned* flags, int* is_active) { return *flags = 0, *is_active = 1, 0; }

thread_local int last_error;

int noted(int error) { return error ? last_error = error : 0; }
int peek_at_error() { return last_error; }

int take_error() {
  const int error = last_error;
  last_error = 0;
  return error;
}

template <Text kind>
const char* error_text(int error) {
  Lock lock;
  const char* text = ask_once("error_text", {kind, error}).bytes;
  return text ? text : "unknown error";
}

template <Text kind>
int driver_error_text(int error, const char** text) { return *text = error_text<kind>(error), 0; }

// Calls whose whole effect is one result.
int succeed() { return 0; }
int new_handle(Handle* handle) { return *handle = calloc(1, 64), 0; }
template <class T, int64_t value> int give(T* result) { return *result = value, 0; }
template <class T, int64_t value> int give_second(Handle, T* result) { return *result = value, 0; }

}  // namespace
