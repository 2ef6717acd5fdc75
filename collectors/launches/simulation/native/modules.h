// Modules, with their kernels and variables. The device reads each image, and gives the figures. Part of stand_in.cpp.
#pragma once

namespace {

constexpr int kAttributes = 16;  // those of a kernel that a 13.0 driver knows

struct Function;
struct Variable { char* name; size_t size; void* memory; };

struct Module {
  const char* image;  // of one that the program registered, until it is first needed
  int64_t id;
  int error;
  List<Function*> functions;
  List<Variable> variables;
};

struct Function {
  Module* module;
  char* name;
  int64_t id;  // 0 until it is first needed
  int error;
  int attributes[kAttributes];
  int64_t opt_in;  // the last that was asked for, granted or not; -1 for none
};

Map<const void*, Function*, 1 << 16> functions;  // by the address of its host function, and by its own
Map<const void*, Variable> variables;
uint32_t refused_attempts;  // loads and opt-ins

// A program's own image comes wrapped: a magic number, a version, and its address.
const char* unwrapped(const void* image) {
  const char* bytes = static_cast<const char*>(image);
  return !strncmp(bytes, "\xb1\x43\x62\x46", 4) || !strncmp(bytes, "FPIH", 4) ? read_at<const char*>(bytes, 8) : bytes;
}

// Those up to `register_module` need the lock.

void load(Module* module, const char* file, const char* image, bool is_registered, int64_t max_registers = 0) {
  const Answer answer = ask("module", {is_registered, max_registers}, file, image, image ? image_size(image) : 0);
  module->error = answer.error(), module->id = answer[1], module->image = nullptr;
  refused_attempts += module->error != 0;
}

void load_if_registered(Module* module) {
  if (!module->image) return;
  Dl_info where;
  link_map* file = nullptr;
  char path[PATH_MAX] = "";
  // The loader's lock is taken first by a library that registers its kernels.
  const char* image = module->image;
  pthread_mutex_unlock(&mutex);
  dladdr1(image, &where, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP);
  if (file && !realpath(*file->l_name ? file->l_name : "/proc/self/exe", path)) *path = 0;
  pthread_mutex_lock(&mutex);
  if (module->image) load(module, path, image, true);
}

Function* add_function(Module* module, const char* name) {
  Function* function = make<Function>({module, strdup(name), 0, 0, {}, -1});
  functions.put(function, function);
  return function;
}

// Null if the handle is no kernel's.
Function* resolve(const void* handle) {
  Function** found = functions.find(handle);
  Function* function = found ? *found : nullptr;
  if (function && !function->id) load_if_registered(function->module);
  if (function && !function->id) {
    const Answer answer = ask("function", {function->module->id}, function->name);
    function->error = answer.error(), function->id = answer[1];
    for (int n = 0; n < kAttributes; ++n) function->attributes[n] = answer[n + 2];
  }
  return function;
}

int error_of(const Function* function) { return function ? function->error : kInvalidFunction; }

// Its initial value is in the image, and is not read. So it holds no more than a kernel's result does.
void* storage(Variable* variable, Kind kind = kDevice) {
  if (!variable->memory && !allocate_locked(&variable->memory, variable->size ? variable->size : 1, kind))
    block_at(variable->memory)->exact_at = 0;
  return variable->memory;
}

Module* register_module(const void* wrapper) { return make<Module>({unwrapped(wrapper)}); }

int register_function(Module* module, const void* host_function, Handle, const char* name) {
  Lock lock;
  return functions.put(host_function, add_function(module, name)), 0;
}

int register_variable(Module*, const void* shadow, Handle, Handle, int, size_t size) {
  Lock lock;
  return variables.put(shadow, {nullptr, size, nullptr}), 0;
}

int register_managed(Module*, void** pointer, Handle, Handle, int, size_t size) {
  Lock lock;
  Variable variable = {nullptr, size, nullptr};
  *pointer = storage(&variable, kManaged);
  note_results(kChangeable);
  return variables.put(pointer, variable), variables.put(*pointer, variable), 0;
}

int hip_register_managed(Module* module, void** pointer, const void* initial, const char*, size_t size) {
  register_managed(module, pointer, nullptr, nullptr, 0, size);
  return copy(*pointer, initial, size);
}

int find_symbol(const void* symbol, Variable* result) {
  Lock lock;
  Variable* variable = variables.find(symbol);
  return variable ? storage(variable), *result = *variable, 0 : kInvalidSymbol;
}

int symbol_address(void** address, const void* symbol) {
  Variable it = {};
  const int error = find_symbol(symbol, &it);
  return *address = it.memory, error;
}

int symbol_size(size_t* size, const void* symbol) {
  Variable it = {};
  const int error = find_symbol(symbol, &it);
  return *size = it.size, error;
}

int copy_to_symbol(const void* symbol, const void* from, size_t size, size_t offset) {
  Variable it;
  return find_symbol(symbol, &it) ? kInvalidSymbol : copy(static_cast<char*>(it.memory) + offset, from, size);
}

int copy_from_symbol(void* to, const void* symbol, size_t size, size_t offset) {
  Variable it;
  return find_symbol(symbol, &it) ? kInvalidSymbol : copy(to, static_cast<char*>(it.memory) + offset, size);
}

int64_t max_registers_in(unsigned count, const int* options, void* const* values) {
  for (unsigned n = 0; options && n < count; ++n)
    if (options[n] == 0) return uint32_t(uintptr_t(values[n]));  // CU_JIT_MAX_REGISTERS
  return 0;
}

int load_module(Module** module, const char* file, const void* image, int64_t max_registers) {
  char path[PATH_MAX] = "";
  if (!module || !(file || image)) return kInvalidValue;
  if (file && !realpath(file, path)) return kFileNotFound;
  Lock lock;
  load(*module = make<Module>(), path, image ? unwrapped(image) : nullptr, false, max_registers);
  return (*module)->error;
}

int load_file(Module** module, const char* file) { return load_module(module, file, nullptr, 0); }
int load_image(Module** module, const void* image) { return load_module(module, nullptr, image, 0); }

int load_image_with(Module** module, const void* image, unsigned count, const int* options, void** values) {
  return load_module(module, nullptr, image, max_registers_in(count, options, values));
}

// A library with no code for the device loads, and its kernels are then not found.
int as_library(int error) { return error == kNoImage ? 0 : error; }
int load_library_file(Module** module, const char* file) { return as_library(load_file(module, file)); }

int load_library(Module** module, const void* image, const int* options, void** values, unsigned count) {
  return as_library(load_image_with(module, image, count, options, values));
}

int module_function(Function** result, Module* module, const char* name) {
  if (!result || !module || !name) return kInvalidValue;
  Lock lock;
  for (Function* function : module->functions)
    if (!strcmp(function->name, name)) return *result = function, function->error;
  module->functions.add(*result = add_function(module, name));
  return resolve(*result)->error;
}

int module_function_count(unsigned* count, Module* module) { return *count = ask("symbols", {module->id})[0], 0; }

int module_functions(Function** results, unsigned room, Module* module) {
  const Answer symbols = ask("symbols", {module->id});
  const char* name = symbols.bytes + sizeof(int64_t);
  for (unsigned n = 0; n < room && n < symbols[0]; ++n, name += strlen(name) + 1) module_function(results + n, module, name);
  return 0;
}

int module_variable(void** address, size_t* size, Module* module, const char* name) {
  Lock lock;
  Variable* variable = module->variables.begin();
  while (variable < module->variables.end() && strcmp(variable->name, name)) ++variable;
  if (variable == module->variables.end()) {
    const Answer answer = ask("variable", {module->id}, name);
    if (answer.error()) return answer.error();
    module->variables.add({strdup(name), size_t(answer[1]), nullptr});
    variable = module->variables.end() - 1;
  }
  if (address) *address = storage(variable);
  if (size) *size = variable->size;
  return 0;
}

// A library and its module are one thing here, and so are a kernel, its function and its host function.
int same_module(Module** result, Module* module) { return *result = module, 0; }

int same_function(Function** result, const void* handle) {
  Lock lock;
  Function** found = functions.find(handle);
  return found ? *result = *found, 0 : kInvalidFunction;
}

int function_name(const char** name, const void* handle) {
  Function* function;
  return same_function(&function, handle) ? kInvalidFunction : (*name = function->name, 0);
}

const char* kernel_name(const void* handle) {
  const char* name = nullptr;
  return function_name(&name, handle), name;
}

int function_module(Module** module, const void* handle) {
  Function* function;
  if (same_function(&function, handle)) return kInvalidFunction;
  Lock lock;
  return load_if_registered(*module = function->module), 0;
}

}  // namespace
