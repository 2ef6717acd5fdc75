// Named in LD_AUDIT. As each file is mapped, and before any of its code runs, this points its CUDA and HIP
// functions at the stand-in. Only the process's own memory changes. redirects.py says what to write where.
#include <limits.h>
#include <link.h>
#include <sys/mman.h>

#include "ask.h"

namespace {

enum Kind { kJump, kSymbol, kZero, kRemember };

link_map *stand_in, *program;

const char* base_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

void overwrite(uintptr_t address, const void* data, size_t size, int protection) {
  const uintptr_t page = address & ~uintptr_t(getpagesize() - 1);
  if (mprotect(reinterpret_cast<void*>(page), address + size - page, PROT_READ | PROT_WRITE)) {
    ask("fault", {}, "This system does not let a program's calls be redirected.");
    return;
  }
  memcpy(reinterpret_cast<void*>(address), data, size);
  mprotect(reinterpret_cast<void*>(page), address + size - page, protection);
}

void redirect(const link_map* file, const char* name) {
  char path[PATH_MAX];
  if (!realpath(name, path)) return;
  const Answer changes = ask("redirects", {}, path);
  for (size_t n = 0; n + 3 < changes.count(); n += 4) {
    const int protection = changes[n + 1];
    const uintptr_t place = file->l_addr + changes[n + 2], target = stand_in->l_addr + changes[n + 3];
    if (changes[n] == kJump) {
      unsigned char jump[12] = {0x48, 0xB8, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xE0};  // mov rax, target; jmp rax
      memcpy(jump + 2, &target, sizeof target);
      overwrite(place, jump, sizeof jump, protection);
    } else if (changes[n] == kRemember) {
      *reinterpret_cast<uintptr_t*>(target) = place;
    } else {
      const uintptr_t value = changes[n] == kSymbol ? target - file->l_addr : 0;
      overwrite(place, &value, sizeof value, protection);
    }
  }
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

// The node's own driver must not be reached, by whatever path it is asked for.
extern "C" char* la_objsearch(const char* name, uintptr_t*, unsigned flag) {
  static const char* driver = getenv("BOUNDWATCH_SIMULATION_DRIVER");
  const bool is_driver = flag == LA_SER_ORIG && !strncmp(base_name(name), "libcuda.so", 10);
  return const_cast<char*>(is_driver && driver ? driver : name);
}

// The program is mapped first, then what is preloaded, and then all else.
extern "C" unsigned la_objopen(link_map* file, Lmid_t, uintptr_t*) {
  if (!program) {
    program = file;
  } else if (stand_in) {
    redirect(file, file->l_name);
  } else if (!strcmp(base_name(file->l_name), "libboundwatch-stand_in.so")) {
    stand_in = file;
    redirect(program, "/proc/self/exe");
  }
  return 0;
}

// Here the program has set LD_PRELOAD anew, and would run with no stand-in.
extern "C" void la_preinit(uintptr_t*) {
  if (!stand_in) ask("fault", {}, "A process was started without our LD_PRELOAD, so it was not simulated.");
}
