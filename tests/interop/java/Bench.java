import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.redisson.api.RLock;

/**
 * Redisson's side of benches/locks, step for step as ours.rs. It takes the plain lock, which is
 * Redisson's cheapest, with no lease, so that the watchdog runs.
 */
final class Bench implements Peer.Subject {
    /** Owners for the async API, clear of the ids of real threads. */
    private static final long FIRST_OWNER = 1L << 40;

    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<RLock> locks = new ArrayList<>();
    private final AtomicBoolean held = new AtomicBoolean();
    private final String servers;
    private final String name;

    Bench(String servers, String name) {
        this.servers = servers;
        this.name = name;
    }

    @Override
    public Object run(String verb, List<Integer> numbers) {
        boolean async = verb.endsWith("-async");
        return switch (verb) {
            case "connect" -> connect(numbers.get(0));
            case "contend-sync", "contend-async" -> contend(async, numbers.get(0), numbers.get(1), numbers.get(2));
            case "hand-over-sync", "hand-over-async" -> handOver(async, numbers.get(0), numbers.get(1));
            default -> throw Subjects.unknown(verb);
        };
    }

    private int connect(int clients) {
        while (locks.size() < clients) {
            locks.add(Clients.connect(servers).getLock(name));
        }
        return clients;
    }

    /** The nanoseconds that it took, and then each contender's grants. */
    private String contend(boolean async, int contenders, int clients, int millis) {
        long started = System.nanoTime();
        long end = started + MILLISECONDS.toNanos(millis);
        List<CompletableFuture<Long>> grants = new ArrayList<>();
        for (int contender = 0; contender < contenders; contender++) {
            RLock lock = locks.get(contender % clients);
            grants.add(async
                    ? repeatAsync(lock, FIRST_OWNER + contender, end, 0, new CompletableFuture<>())
                    : CompletableFuture.supplyAsync(() -> repeat(lock, end), threads));
        }
        StringJoiner counts = new StringJoiner(" ");
        grants.forEach(count -> counts.add(count.join().toString()));
        return (System.nanoTime() - started) + " " + counts;
    }

    private long repeat(RLock lock, long end) {
        long grants = 0;
        for (; System.nanoTime() < end; grants++) {
            lock.lock();
            enter();
            leave();
            lock.unlock();
        }
        return grants;
    }

    private CompletableFuture<Long> repeatAsync(
            RLock lock, long owner, long end, long grants, CompletableFuture<Long> total) {
        lock.lockAsync(owner).thenCompose(granted -> {
            enter();
            leave();
            return lock.unlockAsync(owner);
        }).whenComplete((released, error) -> {
            if (error != null) {
                total.completeExceptionally(error);
            } else if (System.nanoTime() < end) {
                repeatAsync(lock, owner, end, grants + 1, total);
            } else {
                total.complete(grants + 1);
            }
        });
        return total;
    }

    /** Each time in nanoseconds, from the start of a release to the grant on another client. */
    private String handOver(boolean async, int holdMicros, int millis) {
        StringJoiner times = new StringJoiner(" ");
        RLock holder = locks.get(0);
        for (long end = System.nanoTime() + MILLISECONDS.toNanos(millis); System.nanoTime() < end; ) {
            holder.lock();
            enter();
            CompletableFuture<Long> granted = async ? waitAsync(locks.get(1)) : waitOnAThread(locks.get(1));
            LockSupport.parkNanos(MICROSECONDS.toNanos(holdMicros));
            leave();
            long released = System.nanoTime();
            holder.unlock();
            times.add(Long.toString(granted.join() - released));
        }
        return times.toString();
    }

    private CompletableFuture<Long> waitOnAThread(RLock lock) {
        return CompletableFuture.supplyAsync(() -> {
            lock.lock();
            long granted = System.nanoTime();
            enter();
            leave();
            lock.unlock();
            return granted;
        }, threads);
    }

    private CompletableFuture<Long> waitAsync(RLock lock) {
        return lock.lockAsync(FIRST_OWNER).thenCompose(unused -> {
            long granted = System.nanoTime();
            enter();
            leave();
            return lock.unlockAsync(FIRST_OWNER).thenApply(released -> granted);
        }).toCompletableFuture();
    }

    private void enter() {
        if (held.getAndSet(true)) {
            throw new IllegalStateException("two held the lock at once");
        }
    }

    private void leave() {
        held.set(false);
    }
}
