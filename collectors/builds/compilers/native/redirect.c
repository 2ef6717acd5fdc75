// Preloaded into every process of a build. One that is a compiler becomes our wrapper, before its `main`.
// A folder on PATH would miss the builds that name /usr/local/cuda/bin/nvcc.
#define _GNU_SOURCE
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char* base_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static int is_one_of(const char* word, const char* const* choices) {
  while (*choices && strcmp(word, *choices)) ++choices;
  return *choices != NULL;
}

// "g++" of /usr/bin/x86_64-linux-gnu-g++-12.
static const char* kind_of(char* path) {
  char* name = (char*)base_name(path);
  char* dash = strrchr(name, '-');
  if (dash && !dash[1 + strspn(dash + 1, "0123456789.")]) *dash = 0;
  dash = strrchr(name, '-');
  return dash ? dash + 1 : name;
}

// A link, or a build system's test of the host compiler, is over sooner than the wrapper would start.
static int compiles_a_source(char** arguments) {
  static const char* const suffixes[] = {".c", ".C", ".cc", ".cpp", ".cxx", ".c++", NULL};
  int found = 0;
  for (; *arguments; ++arguments) {
    const char* suffix = strrchr(*arguments, '.');
    if (strstr(*arguments, "cmTC_")) return 0;
    found |= suffix && is_one_of(suffix, suffixes);
  }
  return found;
}

__attribute__((constructor)) static void redirect(int count, char** arguments) {
  static const char* const for_gpus[] = {"nvcc", "clang", "clang++", NULL};
  static const char* const for_hosts[] = {"gcc", "g++", "cc", "c++", NULL};
  const char* wrapper = getenv("BOUNDWATCH_COMPILER_WRAPPER");
  const char* program = (const char*)getauxval(AT_EXECFN);
  char path[PATH_MAX];
  if (!wrapper || !program || count < 2 || !strncmp(arguments[1], "-cc1", 4)) return;
  // A script's first argument is its interpreter.
  if (strcmp(base_name(program), base_name(arguments[0])) || !realpath(program, path)) return;
  const char* kind = kind_of(path);
  if (!is_one_of(kind, for_gpus) && !(is_one_of(kind, for_hosts) && compiles_a_source(arguments + 1))) return;
  const char** command = (const char**)calloc(count + 4, sizeof *command);
  if (!command) return;
  command[0] = wrapper;
  command[1] = kind;
  command[2] = program;
  memcpy(command + 3, arguments, count * sizeof *command);
  execv(wrapper, (char* const*)command);
}
