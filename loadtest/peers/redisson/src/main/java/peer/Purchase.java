package peer;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.vertx.core.json.JsonObject;
import java.util.UUID;

/** A request to buy. Its order's id follows from user and key, so a replay is an order that exists. */
record Purchase(String product, String user, int quantity, String orderId) {
  private static final String SECRET = UUID.randomUUID().toString();

  static Purchase parse(JsonObject body) {
    String product = body.getString("product_id");
    String user = body.getString("user_id");
    String key = body.getString("idempotency_key");
    int quantity = body.getInteger("quantity", 1);
    if (product == null || user == null || quantity < 1) {
      throw new IllegalArgumentException("a purchase needs a product, a user and a quantity above 0");
    }
    UUID id = key == null ? UUID.randomUUID() : UUID.nameUUIDFromBytes((SECRET + user + '\0' + key).getBytes(UTF_8));
    return new Purchase(product, user, quantity, id.toString().replace("-", ""));
  }
}
