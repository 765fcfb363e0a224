/* The hook for POSIX threads, under the name PARALLEL_FOR. Compile it as C11, with -pthread.
 *
 * Workers start when they are first needed, and sleep between layers. The caller takes tasks too, so every task runs
 * even if no worker could start, or if they are busy with another thread's run. */
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

/* Layers follow one another sooner than a thread falls asleep and wakes, so a thread first polls this many times. */
enum { POLLS = 20000 };

static struct {
    /* Held by the thread whose tasks these are. It guards `workers`. */
    pthread_mutex_t owner;
    int workers;

    /* Guards the rest. The atomics are also polled without it. */
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    void (*task)(void *context, int index);
    void *context;
    atomic_int unclaimed, unfinished;
} pool = {
    .owner = PTHREAD_MUTEX_INITIALIZER,
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .posted = PTHREAD_COND_INITIALIZER,
    .finished = PTHREAD_COND_INITIALIZER,
};

/* Runs tasks until each has been claimed. */
static void take_tasks(void) {
    pthread_mutex_lock(&pool.lock);
    while (pool.unclaimed > 0) {
        int index = --pool.unclaimed;
        pthread_mutex_unlock(&pool.lock);
        pool.task(pool.context, index); /* Neither changes while a task is unfinished. */
        pthread_mutex_lock(&pool.lock);
        if (--pool.unfinished == 0) pthread_cond_signal(&pool.finished);
    }
    pthread_mutex_unlock(&pool.lock);
}

/* Returns once the counter has been seen to be zero, or not to be. */
static void await(atomic_int *counter, int is_zero, pthread_cond_t *changed) {
    for (int poll = 0; poll < POLLS; poll++) {
        if ((*counter == 0) == is_zero) return;
    }
    pthread_mutex_lock(&pool.lock);
    while ((*counter == 0) != is_zero) pthread_cond_wait(changed, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

static void *work(void *unused) {
    for (;;) {
        await(&pool.unclaimed, 0, &pool.posted);
        take_tasks();
    }
    return unused;
}

void PARALLEL_FOR(void (*task)(void *context, int index), void *context, int count) {
    if (pthread_mutex_trylock(&pool.owner) != 0) {
        for (int index = 0; index < count; index++) task(context, index);
        return;
    }
    for (pthread_t worker; pool.workers < count - 1 && pthread_create(&worker, NULL, work, NULL) == 0; pool.workers++) {
        pthread_detach(worker);
    }

    pthread_mutex_lock(&pool.lock);
    pool.task = task;
    pool.context = context;
    pool.unclaimed = pool.unfinished = count;
    pthread_cond_broadcast(&pool.posted);
    pthread_mutex_unlock(&pool.lock);

    take_tasks();
    await(&pool.unfinished, 1, &pool.finished);
    pthread_mutex_unlock(&pool.owner);
}
