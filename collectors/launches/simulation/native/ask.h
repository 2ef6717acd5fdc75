// Put a question to the simulated device, which is a thread of Boundwatch. requests.py reads it.
// Each question has a connection of its own, so threads, forks and closed descriptors need no care.
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace {

struct Numbers { int64_t at[16]; };

struct Answer {
  char* bytes = nullptr;  // followed by a zero; null if nobody answered
  size_t size = 0;

  Answer() = default;
  Answer(Answer&& other) : bytes(other.release()), size(other.size) {}
  ~Answer() { free(bytes); }
  char* release() {
    char* kept = bytes;
    bytes = nullptr;
    return kept;
  }
  size_t count() const { return size / sizeof(int64_t); }
  int64_t operator[](size_t n) const { return n < count() ? reinterpret_cast<int64_t*>(bytes)[n] : 0; }
  // The first number of most answers. 999 is the drivers' unknown error.
  int error() const { return count() ? int((*this)[0]) : 999; }
};

// Read once, since a program may clear its environment.
const char* socket_path() {
  static char path[sizeof(sockaddr_un::sun_path)];
  if (const char* given = *path ? nullptr : getenv("BOUNDWATCH_SIMULATION_SOCKET")) strncpy(path, given, sizeof path - 1);
  return path;
}

bool send_all(int socket, const void* data, size_t size) {
  for (const char* at = static_cast<const char*>(data); size;) {
    const ssize_t done = send(socket, at, size, MSG_NOSIGNAL);
    if (done < 0 && errno != EINTR) return false;
    if (done > 0) at += done, size -= done;
  }
  return true;
}

bool receive_all(int socket, void* data, size_t size) {
  for (char* at = static_cast<char*>(data); size;) {
    const ssize_t done = recv(socket, at, size, 0);
    if (!done || (done < 0 && errno != EINTR)) return false;
    if (done > 0) at += done, size -= done;
  }
  return true;
}

Answer ask(const char* topic, Numbers numbers = {}, const char* text = "", const void* data = nullptr, size_t size = 0) {
  struct { char topic[24]; int64_t process; Numbers numbers; uint64_t text_size, data_size; } header = {
      {}, getpid(), numbers, strlen(text), size};
  strncpy(header.topic, topic, sizeof header.topic - 1);
  sockaddr_un address = {AF_UNIX, {}};
  strcpy(address.sun_path, socket_path());
  const int saved = errno, connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int status;
  while ((status = connect(connection, reinterpret_cast<sockaddr*>(&address), sizeof address)) && errno == EINTR) {}
  Answer answer;
  uint64_t length = 0;
  if (!status && send_all(connection, &header, sizeof header) && send_all(connection, text, header.text_size) &&
      send_all(connection, data, size) && receive_all(connection, &length, sizeof length) &&
      (answer.bytes = static_cast<char*>(calloc(length + 1, 1))) && receive_all(connection, answer.bytes, length))
    answer.size = length;
  close(connection);
  errno = saved;
  return answer;
}

}  // namespace
