package peer;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.redisson.api.RLock;

/**
 * Redisson's lock, behind a queue in this process. Without the queue, every waiter would try the lock in
 * Redis, subscribe, and try again. The queue is as long as the number of open connections at most.
 */
final class QueuedLock {
  /** A fixed lease spares each hold the watchdog. */
  private static final long LEASE_SECONDS = 30;
  /** Redisson takes a thread's id as the owner, and asynchronous code has none of its own. */
  private static final AtomicLong OWNERS = new AtomicLong();

  private final RLock lock;
  private final AtomicReference<CompletableFuture<Void>> last =
      new AtomicReference<>(CompletableFuture.completedFuture(null));

  QueuedLock(RLock lock) {
    this.lock = lock;
  }

  /** Completes with the work, without waiting for the release. */
  <T> CompletionStage<T> holding(Supplier<CompletionStage<T>> work) {
    long owner = OWNERS.incrementAndGet();
    CompletableFuture<Void> released = new CompletableFuture<>();
    return last.getAndSet(released)
        .thenCompose(turn -> lock.lockAsync(LEASE_SECONDS, TimeUnit.SECONDS, owner))
        .thenCompose(held -> work.get())
        .whenComplete((result, failure) ->
            lock.unlockAsync(owner).whenComplete((done, notHeld) -> released.complete(null)));
  }
}
