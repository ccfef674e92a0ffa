package peer;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.redisson.api.RedissonClient;

/**
 * The usual segmented locks: a buyer hashes to a segment, and if that is empty tries the others in turn.
 * A product of one segment is the single lock.
 */
final class Shop {
  private final RedissonClient redis;
  private final int replicas;
  private final Map<String, CompletionStage<List<Segment>>> products = new ConcurrentHashMap<>();

  Shop(RedissonClient redis, int replicas) {
    this.redis = redis;
    this.replicas = replicas;
  }

  CompletionStage<Answer> sell(Purchase purchase) {
    return products.computeIfAbsent(purchase.product(), this::findSegments).thenCompose(segments -> {
      if (segments.isEmpty()) {
        products.remove(purchase.product());
        return completedFuture(Answer.NOT_FOUND);
      }
      return sell(purchase, segments, 1);
    });
  }

  /** Units come to the buyer's own segment, where the limit and the replay are checked under one lock. */
  private CompletionStage<Answer> sell(Purchase purchase, List<Segment> segments, int step) {
    int home = Math.floorMod(purchase.user().hashCode(), segments.size());
    return segments.get(home).sell(purchase).thenCompose(answer -> {
      if (answer != Answer.SOLD_OUT || step == segments.size()) {
        return completedFuture(answer);
      }
      return segments.get((home + step) % segments.size()).take(purchase.quantity())
          .thenCompose(taken -> taken == 0 ? completedFuture(taken) : segments.get(home).add(taken))
          .thenCompose(added -> sell(purchase, segments, step + 1));
    });
  }

  private CompletionStage<List<Segment>> findSegments(String product) {
    return redis.<String>getList("peer:" + product + ":segments").readAllAsync().thenApply(prefixes ->
        IntStream.range(0, prefixes.size())
            .mapToObj(index -> new Segment(redis, replicas, index, prefixes.get(index)))
            .toList());
  }
}
