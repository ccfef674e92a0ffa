package peer;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import org.redisson.api.BatchOptions;
import org.redisson.api.RBatch;
import org.redisson.api.RFuture;
import org.redisson.api.RMapAsync;
import org.redisson.api.RedissonClient;
import org.redisson.api.stream.StreamAddArgs;

/** A share of the stock with its lock, and the users and orders that hash to it, all in one slot. */
final class Segment {
  private static final Duration WAIT_TIMEOUT = Duration.ofSeconds(2);
  private static final Set<String> STOCK_FIELDS = Set.of("available", "limit");

  private final RedissonClient redis;
  private final int replicas;
  private final int index;
  private final String prefix;
  private final QueuedLock lock;

  Segment(RedissonClient redis, int replicas, int index, String prefix) {
    this.redis = redis;
    this.replicas = replicas;
    this.index = index;
    this.prefix = prefix;
    this.lock = new QueuedLock(redis.getLock(prefix + "lock"));
  }

  /** Under the lock: one batch of reads, and one transaction. */
  CompletionStage<Answer> sell(Purchase purchase) {
    return lock.holding(() -> {
      RBatch reads = redis.createBatch();
      RFuture<Map<String, String>> stock = hash(reads, "stock").getAllAsync(STOCK_FIELDS);
      RFuture<String> bought = hash(reads, "users").getAsync(purchase.user());
      RFuture<String> earlier = hash(reads, "orders").getAsync(purchase.orderId());
      return reads.executeAsync().thenCompose(read -> decide(purchase, now(stock), now(bought), now(earlier)));
    });
  }

  /** Completes with the number of units taken, which may be fewer than wanted. */
  CompletionStage<Long> take(long wanted) {
    return lock.holding(() -> available().thenCompose(available -> {
      long taken = Math.min(wanted, available);
      return taken == 0 ? completedFuture(0L) : commit(writes -> setStock(writes, available - taken), taken);
    }));
  }

  CompletionStage<Long> add(long units) {
    return lock.holding(() -> available().thenCompose(had -> commit(writes -> setStock(writes, had + units), units)));
  }

  private CompletionStage<Answer> decide(Purchase purchase, Map<String, String> stock, String bought, String earlier) {
    if (earlier != null) {
      // WAIT ignores reads, and the first try may not have reached the replica.
      Answer replay = Answer.order(200, purchase, index, earlier);
      return commit(writes -> hash(writes, "orders").fastPutAsync(purchase.orderId(), earlier), replay);
    }
    long units = (bought == null ? 0 : Long.parseLong(bought)) + purchase.quantity();
    long left = Long.parseLong(stock.get("available")) - purchase.quantity();
    if (units > Long.parseLong(stock.get("limit"))) {
      return completedFuture(Answer.LIMIT_REACHED);
    }
    if (left < 0) {
      return completedFuture(Answer.SOLD_OUT);
    }
    String order = purchase.quantity() + " " + System.currentTimeMillis() + " " + purchase.user();
    return commit(writes -> {
      setStock(writes, left);
      hash(writes, "users").fastPutAsync(purchase.user(), Long.toString(units));
      hash(writes, "orders").fastPutAsync(purchase.orderId(), order);
      writes.getStream(prefix + "events").addAsync(StreamAddArgs.entries("id", purchase.orderId(), "order", order));
    }, Answer.order(201, purchase, index, order));
  }

  /** MULTI, the writes, EXEC and WAIT go in one pipeline, which is never sent twice. */
  private <T> CompletionStage<T> commit(Consumer<RBatch> write, T result) {
    BatchOptions options =
        BatchOptions.defaults().executionMode(BatchOptions.ExecutionMode.IN_MEMORY_ATOMIC).retryAttempts(0);
    RBatch writes = redis.createBatch(replicas == 0 ? options : options.sync(replicas, WAIT_TIMEOUT));
    write.accept(writes);
    return writes.executeAsync().thenApply(written -> {
      if (written.getSyncedSlaves() < replicas) {
        throw new IllegalStateException("too few replicas answered");
      }
      return result;
    });
  }

  private CompletionStage<Long> available() {
    return redis.<String, String>getMap(prefix + "stock").getAsync("available").thenApply(Long::parseLong);
  }

  private void setStock(RBatch writes, long units) {
    hash(writes, "stock").fastPutAsync("available", Long.toString(units));
  }

  private RMapAsync<String, String> hash(RBatch batch, String name) {
    return batch.getMap(prefix + name);
  }

  private static <T> T now(RFuture<T> reply) {
    return reply.toCompletableFuture().join();
  }
}
