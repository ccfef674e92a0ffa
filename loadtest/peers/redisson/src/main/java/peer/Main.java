package peer;

import io.vertx.core.Future;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServer;
import io.vertx.core.http.HttpServerOptions;
import io.vertx.core.http.HttpServerRequest;
import io.vertx.core.json.DecodeException;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;
import org.redisson.config.TransportMode;

/**
 * A flash sale on Vert.x and Redisson's locks.
 *
 * <p>Usage: {@code Main CLUSTER_URL REPLICAS}, with the number of replicas that an order waits for. On a
 * cluster, Redisson's lock waits for them in any case.
 * {@code loadtest/bench/peers.py} makes its products.
 */
public final class Main {
  private static final int BACKLOG = 8_192;

  private Main() {}

  public static void main(String[] arguments) {
    if (arguments.length != 2) {
      System.err.println("usage: Main CLUSTER_URL REPLICAS");
      System.exit(2);
    }
    int replicas = Integer.parseInt(arguments[1]);
    Vertx vertx = Vertx.vertx(new VertxOptions().setPreferNativeTransport(true));
    TransportMode transport = vertx.isNativeTransportEnabled() ? TransportMode.EPOLL : TransportMode.NIO;
    Shop shop = new Shop(connect(arguments[0], transport), replicas);
    HttpServerOptions options = new HttpServerOptions().setAcceptBacklog(BACKLOG).setHttp2ClearTextEnabled(false);
    // One event loop serves HTTP many times faster than the locks serve orders.
    HttpServer server = vertx.createHttpServer(options)
        .requestHandler(request -> serve(shop, request))
        .listen(0, "127.0.0.1")
        .await();
    System.out.println("Listening on http://127.0.0.1:" + server.actualPort());
  }

  private static RedissonClient connect(String url, TransportMode transport) {
    Config config = new Config()
        .setCodec(StringCodec.INSTANCE)
        .setTransportMode(transport)
        // The default of 32 only adds switches between threads.
        .setNettyThreads(Math.max(1, Runtime.getRuntime().availableProcessors() / 2))
        .setUseScriptCache(true);
    config.useClusterServers().addNodeAddress(url).setReadMode(ReadMode.MASTER);
    return Redisson.create(config);
  }

  private static void serve(Shop shop, HttpServerRequest request) {
    request.body()
        .compose(body -> answer(shop, body))
        .otherwise(failure -> {
          System.err.println("outcome_unknown: " + failure);
          return Answer.UNKNOWN;
        })
        .onSuccess(answer -> request.response()
            .setStatusCode(answer.status())
            .putHeader("content-type", "application/json")
            .end(answer.body().toBuffer()));
  }

  private static Future<Answer> answer(Shop shop, Buffer body) {
    Purchase purchase;
    try {
      purchase = Purchase.parse(body.toJsonObject());
    } catch (DecodeException | ClassCastException | IllegalArgumentException malformed) {
      return Future.succeededFuture(Answer.INVALID);
    }
    return Future.fromCompletionStage(shop.sell(purchase), Vertx.currentContext());
  }
}
