import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;
import org.redisson.api.RCountDownLatch;
import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RReadWriteLock;
import org.redisson.api.RSemaphore;
import org.redisson.api.RedissonClient;

/** The verbs of each primitive. */
final class Subjects {
    /** That of Redisson's watchdog. */
    private static final int LEASE_SECONDS = 30;
    private static final String DONE = "";

    private interface Step {
        void run() throws Exception;
    }

    private Subjects() {}

    static Peer.Subject open(String kind, String servers, List<String> names) {
        String name = names.get(0);
        return switch (kind) {
            case "redlock" -> lock(redlock(servers.split(";"), name));
            case "curator" -> curator(servers, name);
            case "bench" -> new Bench(servers, name);
            default -> open(kind, Clients.shared(servers), names);
        };
    }

    private static Peer.Subject open(String kind, RedissonClient redis, List<String> names) {
        String name = names.get(0);
        return switch (kind) {
            case "lock" -> lock(redis.getLock(name));
            case "fenced" -> fenced(redis.getFencedLock(name));
            case "fair" -> lock(redis.getFairLock(name));
            case "multi" -> lock(redis.getMultiLock(names.stream().map(redis::getLock).toArray(RLock[]::new)));
            case "rw" -> readWrite(redis.getReadWriteLock(name));
            case "semaphore" -> semaphore(redis.getSemaphore(name));
            case "expirable" -> expirable(redis.getPermitExpirableSemaphore(name));
            case "latch" -> latch(redis.getCountDownLatch(name));
            default -> throw new IllegalArgumentException("no such kind: " + kind);
        };
    }

    private static Peer.Subject lock(RLock lock) {
        return (verb, numbers) -> switch (verb) {
            case "lock" -> done(lock::lock);
            case "lock-for" -> done(() -> lock.lock(numbers.get(0), SECONDS));
            case "lock-within" -> lock.tryLock(numbers.get(0), SECONDS);
            case "try" -> lock.tryLock();
            case "unlock" -> done(lock::unlock);
            default -> throw unknown(verb);
        };
    }

    private static Peer.Subject fenced(RFencedLock lock) {
        return (verb, numbers) -> switch (verb) {
            case "lock" -> lock.lockAndGetToken();
            case "token" -> lock.getToken();
            default -> lock(lock).run(verb, numbers);
        };
    }

    @SuppressWarnings("deprecation")
    private static RLock redlock(String[] servers, String name) {
        RLock[] locks = Arrays.stream(servers).map(one -> Clients.shared(one).getLock(name)).toArray(RLock[]::new);
        return Clients.shared(servers[0]).getRedLock(locks);
    }

    /** A lock's verbs, after {@code read-} or {@code write-}. */
    private static Peer.Subject readWrite(RReadWriteLock lock) {
        return (verb, numbers) -> {
            String[] parts = verb.split("-", 2);
            return lock(parts[0].equals("read") ? lock.readLock() : lock.writeLock()).run(parts[1], numbers);
        };
    }

    private static Peer.Subject semaphore(RSemaphore semaphore) {
        return (verb, numbers) -> switch (verb) {
            case "set" -> semaphore.trySetPermits(numbers.get(0));
            case "available" -> semaphore.availablePermits();
            case "acquire" -> done(() -> semaphore.acquire(numbers.get(0)));
            case "release" -> done(() -> semaphore.release(numbers.get(0)));
            default -> throw unknown(verb);
        };
    }

    private static Peer.Subject expirable(RPermitExpirableSemaphore semaphore) {
        List<String> held = new ArrayList<>();
        return (verb, numbers) -> switch (verb) {
            case "set" -> semaphore.trySetPermits(numbers.get(0));
            case "available" -> semaphore.availablePermits();
            case "acquire" -> held.addAll(semaphore.acquire(numbers.get(0), LEASE_SECONDS, SECONDS));
            case "acquire-for" -> held.addAll(semaphore.acquire(numbers.get(0), numbers.get(1), SECONDS));
            case "acquire-for-good" -> held.addAll(semaphore.acquire(numbers.get(0)));
            case "release" -> done(() -> {
                List<String> oldest = held.subList(0, numbers.get(0));
                semaphore.release(List.copyOf(oldest));
                oldest.clear();
            });
            default -> throw unknown(verb);
        };
    }

    private static Peer.Subject latch(RCountDownLatch latch) {
        return (verb, numbers) -> switch (verb) {
            case "set" -> latch.trySetCount(numbers.get(0));
            case "count" -> latch.getCount();
            case "count-down" -> done(latch::countDown);
            case "await" -> done(latch::await);
            default -> throw unknown(verb);
        };
    }

    private static Peer.Subject curator(String servers, String path) {
        CuratorFramework client = CuratorFrameworkFactory.newClient(servers, new RetryNTimes(3, 100));
        client.start();
        InterProcessMutex mutex = new InterProcessMutex(client, path);
        return (verb, numbers) -> switch (verb) {
            case "lock" -> done(mutex::acquire);
            case "try" -> mutex.acquire(0, SECONDS);
            case "unlock" -> done(mutex::release);
            case "line" -> mutex.getParticipantNodes().size();
            default -> throw unknown(verb);
        };
    }

    private static String done(Step step) throws Exception {
        step.run();
        return DONE;
    }

    static IllegalArgumentException unknown(String verb) {
        return new IllegalArgumentException("no such verb: " + verb);
    }
}
