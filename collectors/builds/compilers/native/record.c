// Preloaded into the processes of one compile. It logs each file that they read, write or look for in vain.
// A compiler's own list of dependencies lacks the last kind, its tools, and all but one of nvcc's passes.
//
// A record is a letter, an absolute path and a NUL:
//   X a program, R read, W written, L resolved as a link, E seen to exist, A seen to be absent.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note(char kind, int folder, const char* path) {
  const char* log = getenv("BOUNDWATCH_COMPILER_LOG");
  if (!log || !path || !*path) return;
  int saved = errno;
  char record[2 * PATH_MAX + 3] = "";
  record[0] = kind;
  int is_known = strlen(path) < PATH_MAX;
  if (*path != '/') {
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
    is_known &= folder == AT_FDCWD ? getcwd(record + 1, PATH_MAX) != NULL : readlink(link, record + 1, PATH_MAX) > 0;
    strcat(record, "/");
  }
  long file = syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_APPEND | O_CLOEXEC);
  long length = is_known ? (long)strlen(strcat(record, path)) + 1 : 0;
  // A log with a gap would let a stale object pass for a current one.
  if (!length || file < 0 || syscall(SYS_write, file, record, length) != length) unlink(log);
  if (file >= 0) syscall(SYS_close, file);
  errno = saved;
}

static void note_attempt(char kind, int has_worked, int folder, const char* path) {
  if (has_worked) note(kind, folder, path);
  else if (errno == ENOENT || errno == ENOTDIR) note('A', folder, path);
}

static void note_open(int has_worked, int folder, const char* path, int flags) {
  int writes = (flags & O_ACCMODE) != O_RDONLY;
  if (!writes || !(flags & (O_TRUNC | O_EXCL))) note_attempt('R', has_worked, folder, path);
  if (writes && has_worked) note('W', folder, path);
}

static int note_library(struct dl_phdr_info* library, size_t size, void* unused) {
  if (*library->dlpi_name == '/') note('R', AT_FDCWD, library->dlpi_name);
  return 0;
}

__attribute__((constructor)) static void note_program(void) {
  note('X', AT_FDCWD, (const char*)getauxval(AT_EXECFN));
  dl_iterate_phdr(note_library, NULL);
}

// Each has a name of its own in C, so that it cannot clash with the C library's declaration.
#define HOOK(type, name, parameters, before, arguments, after) \
  type hook_##name parameters __asm__(#name);                  \
  type hook_##name parameters {                                \
    static type(*real) parameters;                             \
    if (!real) real = (type(*) parameters)dlsym(RTLD_NEXT, #name); \
    before;                                                    \
    type result = real arguments;                              \
    after;                                                     \
    return result;                                             \
  }

#define TAKE_MODE          \
  va_list rest;            \
  va_start(rest, flags);   \
  int mode = va_arg(rest, int); \
  va_end(rest)
#define OPEN(name) \
  HOOK(int, name, (const char* path, int flags, ...), TAKE_MODE, (path, flags, mode), \
       note_open(result >= 0, AT_FDCWD, path, flags))
#define OPEN_AT(name) \
  HOOK(int, name, (int folder, const char* path, int flags, ...), TAKE_MODE, (folder, path, flags, mode), \
       note_open(result >= 0, folder, path, flags))
#define FOPEN(name) \
  HOOK(FILE*, name, (const char* path, const char* how), , (path, how), \
       note_open(result != NULL, AT_FDCWD, path, \
                 *how == 'w' ? O_WRONLY | O_TRUNC : *how == 'a' || strchr(how, '+') ? O_RDWR : O_RDONLY))
#define LOOK(name, parameters, arguments, folder) \
  HOOK(int, name, parameters, , arguments, note_attempt('E', !result, folder, path))
#define STAT(name) LOOK(name, (const char* path, void* status), (path, status), AT_FDCWD)
#define OLD_STAT(name) LOOK(name, (int version, const char* path, void* status), (version, path, status), AT_FDCWD)
#define STAT_AT(name) \
  LOOK(name, (int folder, const char* path, void* status, int flags), (folder, path, status, flags), folder)

OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2) OPEN_AT(openat) OPEN_AT(openat64)
FOPEN(fopen) FOPEN(fopen64)
STAT(stat) STAT(stat64) OLD_STAT(__xstat) OLD_STAT(__xstat64) STAT_AT(fstatat) STAT_AT(fstatat64)
LOOK(access, (const char* path, int how), (path, how), AT_FDCWD)
HOOK(int, rename, (const char* from, const char* path), , (from, path), if (!result) note('W', AT_FDCWD, path))

// gcc opens a system header by its real path, which would hide that a link on the way has changed.
HOOK(char*, canonicalize_file_name, (const char* path), , (path),
     if (!result || strcmp(result, path)) note_attempt('L', result != NULL, AT_FDCWD, path))

// dlsym may find an old version of these, which takes no null buffer.
char* hook_realpath(const char* path, char* buffer) __asm__("realpath");
char* hook_realpath(const char* path, char* buffer) {
  char* resolved = hook_canonicalize_file_name(path);
  if (!buffer || !resolved) return resolved;
  int fits = strlen(resolved) < PATH_MAX;
  if (fits) strcpy(buffer, resolved);
  free(resolved);
  if (!fits) errno = ENAMETOOLONG;
  return fits ? buffer : NULL;
}

char* hook_checked_realpath(const char* path, char* buffer, size_t size) __asm__("__realpath_chk");
char* hook_checked_realpath(const char* path, char* buffer, size_t size) { return hook_realpath(path, buffer); }
