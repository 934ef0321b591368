/* The libuv peer. See ../../README.md for the workloads. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#define CHECK(x)                           \
  do {                                     \
    if (!(x)) {                            \
      fprintf(stderr, "failed: %s\n", #x); \
      exit(1);                             \
    }                                      \
  } while (0)

enum { IN_FLIGHT = 64, BATCH = 1000, LIVE = 100000, LONG_MS = 60000, FILE_LEN = 4096 };

static uv_loop_t* loop;
static uint64_t total, begun, done, sum;
static double wall, cpu;
static char path[4096];

static double clock_ns(clockid_t id) {
  struct timespec t;
  clock_gettime(id, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static void start(void) {
  wall = clock_ns(CLOCK_MONOTONIC);
  cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static void stop(void) {
  wall = clock_ns(CLOCK_MONOTONIC) - wall;
  cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu;
}

static void run(void) {
  uv_run(loop, UV_RUN_DEFAULT);
}

static void close_now(void* h) {
  uv_close(h, NULL);
  uv_run(loop, UV_RUN_NOWAIT);
}

static void listen_on(uv_tcp_t* s, int port, uv_connection_cb cb) {
  struct sockaddr_in a;
  uv_ip4_addr("127.0.0.1", port, &a);
  uv_tcp_init(loop, s);
  CHECK(uv_tcp_bind(s, (struct sockaddr*)&a, 0) == 0);
  CHECK(uv_listen((uv_stream_t*)s, 1024, cb) == 0);
}

/* turn, turn_io */
static void on_idle(uv_idle_t* h) {
  if (++done == total) uv_close((uv_handle_t*)h, NULL);
}

static void turn(void) {
  uv_idle_t h;
  uv_idle_init(loop, &h);
  uv_idle_start(&h, on_idle);
  start();
  run();
  stop();
}

static void never_connected(uv_stream_t* s, int status) {}

static void turn_io(void) {
  uv_tcp_t s;
  listen_on(&s, 0, never_connected);
  uv_unref((uv_handle_t*)&s);
  turn();
  close_now(&s);
}

/* immediates: libuv has no such queue; its users hang their own list off one check handle. */
typedef struct item {
  struct item* next;
  void (*fn)(uint64_t);
  uint64_t arg;
} item;

static item *head, **tail = &head;

static void add(uint64_t i) {
  sum += i;
  done++;
}

static void on_check(uv_check_t* h) {
  item* it = head;
  head = NULL;
  tail = &head;
  while (it) {
    item* next = it->next;
    it->fn(it->arg);
    free(it);
    it = next;
  }
}

static void immediates(void) {
  uv_check_t h;
  uv_check_init(loop, &h);
  uv_check_start(&h, on_check);
  start();
  for (uint64_t i = 0; i < total; i++) {
    item* it = malloc(sizeof *it);
    *it = (item){NULL, add, i};
    *tail = it;
    tail = &it->next;
  }
  uv_run(loop, UV_RUN_NOWAIT);
  stop();
  close_now(&h);
}

/* timers: the handles sit in one array, the cheapest way to own them. */
static void on_fire(uv_timer_t* t) {
  add((uintptr_t)t->data);
  uv_close((uv_handle_t*)t, NULL);
}

static void on_never(uv_timer_t* t) {
  abort();
}

static void arm(uv_timer_t* t, uint64_t i, uv_timer_cb cb, uint64_t ms) {
  uv_timer_init(loop, t);
  t->data = (void*)(uintptr_t)i;
  uv_timer_start(t, cb, ms, 0);
}

static void timers_fire(void) {
  start();
  uv_update_time(loop);
  uv_timer_t* t = malloc(total * sizeof *t);
  for (uint64_t i = 0; i < total; i++) arm(&t[i], i, on_fire, 1 + i % 100);
  run();
  stop();
  free(t);
}

static void timers_cancel(void) {
  start();
  uv_timer_t* t = malloc(total * sizeof *t);
  for (uint64_t i = 0; i < total; i++) arm(&t[i], i, on_never, LONG_MS + i * 7919 % total);
  for (; done < total; done++) uv_close((uv_handle_t*)&t[done], NULL);
  run();
  stop();
  free(t);
}

static void timers_refresh(void) {
  uv_timer_t* t = malloc(LIVE * sizeof *t);
  for (int i = 0; i < LIVE; i++) arm(&t[i], i, on_never, LONG_MS);
  start();
  while (done < total) {
    uv_timer_start(&t[done * 7919 % LIVE], on_never, LONG_MS, 0);
    if (++done % BATCH == 0) uv_run(loop, UV_RUN_NOWAIT);
  }
  stop();
  for (int i = 0; i < LIVE; i++) uv_close((uv_handle_t*)&t[i], NULL);
  run();
  free(t);
}

/* pool and file work */
static uv_work_cb job;

static void nothing(uv_work_t* w) {}

static void after_job(uv_work_t* w, int status) {
  done++;
  if (begun < total) {
    begun++;
    uv_queue_work(loop, w, job, after_job);
  }
}

static void jobs(uv_work_cb fn, uint64_t width) {
  job = fn;
  start();
  uv_work_t* w = malloc(width * sizeof *w);
  for (; begun < width && begun < total; begun++) uv_queue_work(loop, &w[begun], job, after_job);
  run();
  stop();
  free(w);
}

static void pool_serial(void) {
  jobs(nothing, 1);
}

static void pool_batch(void) {
  jobs(nothing, total);
}

static void on_stat(uv_fs_t* r) {
  CHECK(r->result == 0 && r->statbuf.st_size == FILE_LEN);
  uv_fs_req_cleanup(r);
  done++;
  if (begun < total) {
    begun++;
    uv_fs_stat(loop, r, path, on_stat);
  }
}

static void fs_stat(void) {
  static uv_fs_t r[IN_FLIGHT];
  start();
  for (; begun < IN_FLIGHT && begun < total; begun++) uv_fs_stat(loop, &r[begun], path, on_stat);
  run();
  stop();
}

/* fs_read: all four calls in one pool job, which is cheaper than a trip for each. */
static void read_whole(uv_work_t* w) {
  uv_fs_t r;
  int fd = uv_fs_open(NULL, &r, path, UV_FS_O_RDONLY, 0, NULL);
  CHECK(fd >= 0 && uv_fs_fstat(NULL, &r, fd, NULL) == 0);
  uv_buf_t b = uv_buf_init(malloc(r.statbuf.st_size), r.statbuf.st_size);
  CHECK(uv_fs_read(NULL, &r, fd, &b, 1, -1, NULL) == FILE_LEN);
  uv_fs_close(NULL, &r, fd, NULL);
  free(b.base);
}

static void fs_read(void) {
  jobs(read_whole, IN_FLIGHT);
}

/* wake */
static uv_async_t here, there;

static void on_there(uv_async_t* h) {
  if (++begun == total) uv_stop(h->loop);
  uv_async_send(&here);
}

static void on_here(uv_async_t* h) {
  if (++done == total)
    uv_stop(loop);
  else
    uv_async_send(&there);
}

static void other_thread(void* l) {
  uv_run(l, UV_RUN_DEFAULT);
}

static void wake(void) {
  uv_loop_t other;
  uv_thread_t t;
  uv_loop_init(&other);
  uv_async_init(&other, &there, on_there);
  uv_async_init(loop, &here, on_here);
  uv_thread_create(&t, other_thread, &other);
  start();
  uv_async_send(&there);
  run();
  stop();
  uv_thread_join(&t);
  close_now(&here);
  uv_close((uv_handle_t*)&there, NULL);
  uv_run(&other, UV_RUN_DEFAULT);
  uv_loop_close(&other);
}

/* echo: one shared read buffer, uv_try_write first, reading paused while a write is queued. */
static void on_read(uv_stream_t*, ssize_t, const uv_buf_t*);

static void on_alloc(uv_handle_t* h, size_t hint, uv_buf_t* b) {
  static char shared[65536];
  *b = uv_buf_init(shared, sizeof shared);
}

static void on_closed(uv_handle_t* h) {
  free(h);
}

static void drop(uv_stream_t* s) {
  if (!uv_is_closing((uv_handle_t*)s)) uv_close((uv_handle_t*)s, on_closed);
}

static void on_written(uv_write_t* w, int status) {
  if (status < 0)
    drop(w->handle);
  else
    uv_read_start(w->handle, on_alloc, on_read);
  free(w);
}

static void on_read(uv_stream_t* s, ssize_t n, const uv_buf_t* in) {
  if (n < 0) drop(s);
  if (n <= 0) return;
  uv_buf_t b = uv_buf_init(in->base, n);
  int sent = uv_try_write(s, &b, 1);
  if (sent == n) return;
  if (sent == UV_EAGAIN) sent = 0;
  if (sent < 0) {
    drop(s);
    return;
  }
  uv_write_t* w = malloc(sizeof *w + n - sent);
  b = uv_buf_init(memcpy(w + 1, in->base + sent, n - sent), n - sent);
  uv_read_stop(s);
  if (uv_write(w, s, &b, 1, on_written)) {
    free(w);
    drop(s);
  }
}

static void on_connection(uv_stream_t* server, int status) {
  uv_tcp_t* c = malloc(sizeof *c);
  uv_tcp_init(loop, c);
  if (uv_accept(server, (uv_stream_t*)c)) {
    drop((uv_stream_t*)c);
    return;
  }
  uv_tcp_nodelay(c, 1);
  uv_read_start((uv_stream_t*)c, on_alloc, on_read);
}

static long peak_rss_kb(void) {
  char line[256];
  long kb = 0;
  FILE* f = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, f)) sscanf(line, "VmHWM: %ld", &kb);
  fclose(f);
  return kb;
}

int main(int argc, char** argv) {
#define WORKLOAD(f) \
  {                 \
    #f, f           \
  }

  static const struct {
    const char* name;
    void (*fn)(void);
  } all[] = {WORKLOAD(turn),        WORKLOAD(turn_io),       WORKLOAD(immediates),
             WORKLOAD(timers_fire), WORKLOAD(timers_cancel), WORKLOAD(timers_refresh),
             WORKLOAD(pool_serial), WORKLOAD(pool_batch),    WORKLOAD(fs_stat),
             WORKLOAD(fs_read),     WORKLOAD(wake)};

  if (argc == 2 && !strcmp(argv[1], "--version")) return puts(uv_version_string()) < 0;
  if (argc != 3 || atoll(argv[2]) <= 0) {
    fprintf(stderr, "usage: PEER WORKLOAD N | PEER serve-echo PORT\n");
    return 2;
  }
  const char* name = argv[1];
  uint64_t n = atoll(argv[2]);
  loop = uv_default_loop();
  signal(SIGPIPE, SIG_IGN);
  if (!strcmp(name, "serve-echo")) {
    uv_tcp_t s;
    listen_on(&s, n, on_connection);
    run();
    return 0;
  }
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
    if (strcmp(name, all[i].name)) continue;
    if (!strncmp(name, "fs_", 3)) {
      size_t len = sizeof path - 64;
      CHECK(uv_os_tmpdir(path, &len) == 0);
      sprintf(path + len, "/peer-fixture-%d", getpid());
      FILE* f = fopen(path, "w");
      CHECK(f);
      for (int k = 0; k < FILE_LEN; k++) fputc('x', f);
      fclose(f);
    }
    for (int measured = 0; measured < 2; measured++) {
      total = measured ? n : n < 10 ? 1 : n / 10;
      begun = done = sum = 0;
      all[i].fn();
      CHECK(done == total);
    }
    if (*path) unlink(path);
    printf("{\"wall\":%.2f,\"cpu\":%.2f,\"peak_rss_kb\":%ld}\n", wall / n, cpu / n, peak_rss_kb());
    return 0;
  }
  fprintf(stderr, "unsupported workload: %s\n", name);
  return 3;
}
