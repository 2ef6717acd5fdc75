// Every function that is not modelled, and every function of a replaced library, gets a numbered entry here.
// The device knows which function has which number, and says what each does. Part of stand_in.cpp.
#pragma once

// Each entry takes 16 bytes. It lays the six argument registers below the stack's arguments, and calls `other_call`.
asm(R"(
  .text
  .balign 16
  .hidden boundwatch_entries
  .globl boundwatch_entries
boundwatch_entries:
  .set number, 0
  .rept 16384
  .balign 16
  mov $number, %r11d
  jmp 1f
  .set number, number + 1
  .endr
1:
  push %rax
  push %r9
  push %r8
  push %rcx
  push %rdx
  push %rsi
  push %rdi
  mov %r11d, %edi
  mov %rsp, %rsi
  call boundwatch_other_call
  add $56, %rsp
  ret
)");

extern "C" __attribute__((visibility("hidden"))) char boundwatch_entries[];

// The answer is a result, whether it is a library's, whether it is the runtime's, and then each output's place,
// width and value. One of no width is left as it is.
extern "C" __attribute__((visibility("hidden"), used)) int64_t boundwatch_other_call(int number, void** arguments) {
  Lock lock;
  const Answer& answer = ask_once("other_call", {number});
  if (answer[1]) ++device_work;
  if (answer[2]) noted(answer.error());
  for (size_t n = 3; n + 2 < answer.count(); n += 3) {
    // Between the registers and the stack's arguments lie the padding and the return address.
    void* output = arguments[answer[n] < 6 ? answer[n] : answer[n] + 2];
    const int64_t value = answer[n + 2] < 0 ? int64_t(calloc(1, 8)) : answer[n + 2];
    const Block* block = block_at(output);
    if (output && answer[n + 1]) memcpy(output, &value, answer[n + 1]);
    else if (output && !(block && block->kind >= kDevice)) note_read(kUnchangeable);
  }
  return answer[0];
}

namespace {

extern "C" char __ehdr_start[];  // where this library is loaded

int entry_point(const char* name, void** function, int64_t version, int* status) {
  const Answer answer = ask("entry_point", {version}, name);
  *function = answer.error() ? nullptr : __ehdr_start + answer[1];
  if (status) *status = answer.error() ? 1 : 0;
  return answer.error();
}

int old_driver_entry(const char* name, void** function, int version) { return entry_point(name, function, version, nullptr); }

// These tell of a missing function by its status alone.
int driver_entry(const char* name, void** function, int version, uint64_t, int* status) {
  return entry_point(name, function, version, status), 0;
}

template <int version>
int runtime_entry(const char* name, void** function, uint64_t, int* status) { return driver_entry(name, function, version, 0, status); }

// The real runtime and NVIDIA's libraries start from the driver's private tables, which we never imitate.
int private_table(void** table) {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  ask("private_table", {}, caller.dli_fname ? caller.dli_fname : "");
  if (table) *table = nullptr;
  return kNotSupported;
}

}  // namespace
