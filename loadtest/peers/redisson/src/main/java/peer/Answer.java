package peer;

import io.vertx.core.json.JsonObject;
import java.time.Instant;

record Answer(int status, JsonObject body) {
  static final Answer INVALID = refusal(400, "invalid_request");
  static final Answer NOT_FOUND = refusal(404, "product_not_found");
  static final Answer SOLD_OUT = refusal(409, "sold_out");
  static final Answer LIMIT_REACHED = refusal(409, "limit_reached");
  static final Answer CONFLICT = refusal(422, "idempotency_conflict");
  static final Answer UNKNOWN = refusal(503, "outcome_unknown");

  /** Redis holds an order as {@code QUANTITY MILLISECONDS USER}. */
  static Answer order(int status, Purchase purchase, int segment, String stored) {
    String[] fields = stored.split(" ", 3);
    if (Integer.parseInt(fields[0]) != purchase.quantity()) {
      return CONFLICT;
    }
    String created = Instant.ofEpochMilli(Long.parseLong(fields[1])).toString();
    JsonObject order = new JsonObject()
        .put("order_id", purchase.orderId())
        .put("product_id", purchase.product())
        .put("user_id", fields[2])
        .put("quantity", purchase.quantity())
        .put("status", "confirmed")
        .put("segment", segment)
        .put("version", 1)
        .put("created_at", created)
        .put("updated_at", created)
        .putNull("expires_at")
        .putNull("reference");
    return new Answer(status, order);
  }

  private static Answer refusal(int status, String code) {
    return new Answer(status, JsonObject.of("code", code));
  }
}
