// A library for LD_PRELOAD that writes down what each sync has made safe, for power-cut.ts. It can
// also kill its process, or fail its syncs, at a chosen point.
//
//   JOURNAL    A folder. It gets `journal`, and a hard link to each file, named by its inode.
//   KILL_AT    The point at which to die. One lies on each side of a sync, rename or unlink.
//   FAIL_WHILE A path. While it exists, syncs fail with the errno that it holds.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static long points;

// Syncs take turns, or a slow one could write its older account after a later one's.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void point(void) {
  const char *at = getenv("KILL_AT");
  if (at && __atomic_add_fetch(&points, 1, __ATOMIC_SEQ_CST) == atol(at)) raise(SIGKILL);
}

// The link keeps a file's bytes, and its inode, after the file is deleted.
static void keep(int folder, const char *name, ino_t inode) {
  char to[4096];
  snprintf(to, sizeof to, "%s/%lu", getenv("JOURNAL"), (unsigned long)inode);
  linkat(folder, name, AT_FDCWD, to, AT_SYMLINK_FOLLOW);
}

// Writes "file INODE SIZE", or "folder INODE" and then "f:INODE:NAME" or "d:INODE:NAME" for each entry.
static void describe(int fd, FILE *line) {
  struct stat it;
  char self[64];
  fstat(fd, &it);
  snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
  if (!S_ISDIR(it.st_mode)) {
    keep(AT_FDCWD, self, it.st_ino);
    fprintf(line, "file\t%lu\t%ld\n", (unsigned long)it.st_ino, (long)it.st_size);
    return;
  }
  // Folders above the test's own are large, and none of its business.
  char path[4096] = "", *root = getenv("JOURNAL");
  if (readlink(self, path, sizeof path - 1) < 0 || strncmp(path, root, strrchr(root, '/') - root)) return;
  fprintf(line, "folder\t%lu", (unsigned long)it.st_ino);
  DIR *folder = opendir(self);
  for (struct dirent *entry; (entry = readdir(folder));) {
    if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
    if (fstatat(fd, entry->d_name, &it, AT_SYMLINK_NOFOLLOW)) continue;
    // A folder takes no link, so it is left open instead.
    if (S_ISDIR(it.st_mode)) openat(fd, entry->d_name, O_PATH | O_CLOEXEC);
    else keep(fd, entry->d_name, it.st_ino);
    fprintf(line, "\t%c:%lu:%s", S_ISDIR(it.st_mode) ? 'd' : 'f', (unsigned long)it.st_ino, entry->d_name);
  }
  closedir(folder);
  fprintf(line, "\n");
}

static int fault(void) {
  FILE *file = getenv("FAIL_WHILE") ? fopen(getenv("FAIL_WHILE"), "r") : NULL;
  int code = 0;
  if (file && fscanf(file, "%d", &code) != 1) code = 0;
  if (file) fclose(file);
  return code;
}

// Only what was there before the call counts, and only once the call has succeeded.
static int journalled(const char *name, int fd) {
  int (*real)(int) = dlsym(RTLD_NEXT, name), code = fault();
  if (code) return errno = code, -1;
  if (!getenv("JOURNAL")) return real(fd);
  char *text, path[4096];
  size_t size;
  pthread_mutex_lock(&turn);
  point();
  FILE *line = open_memstream(&text, &size);
  describe(fd, line);
  fclose(line);
  int result = real(fd);
  code = errno;
  snprintf(path, sizeof path, "%s/journal", getenv("JOURNAL"));
  int journal = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (result == 0 && write(journal, text, size) != (ssize_t)size) abort();
  close(journal);
  free(text);
  point();
  pthread_mutex_unlock(&turn);
  return errno = code, result;
}

int fsync(int fd) { return journalled("fsync", fd); }
int fdatasync(int fd) { return journalled("fdatasync", fd); }

int rename(const char *from, const char *to) {
  point();
  int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
  point();
  return result;
}

int unlink(const char *path) {
  point();
  int result = unlinkat(AT_FDCWD, path, 0);
  point();
  return result;
}
