use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Reply, Service, until};

/// One product. Its requests go to each of its instances in turn.
pub struct Sale<'a> {
    pub id: String,
    services: &'a [Service],
    requests: AtomicUsize,
}

impl<'a> Sale<'a> {
    pub async fn create(services: &'a [Service], settings: Value) -> Self {
        let sale = Self::named(&format!("p-{:08x}", rand::random::<u32>()), services);
        sale.admin("PUT", "", settings).await.expect("created");
        sale
    }

    pub fn named(id: &str, services: &'a [Service]) -> Self {
        Self { id: id.into(), services, requests: AtomicUsize::new(0) }
    }

    pub fn service(&self) -> &'a Service {
        &self.services[self.requests.fetch_add(1, Ordering::Relaxed) % self.services.len()]
    }

    pub async fn buy(&self, user: impl ToString, quantity: u64) -> Reply {
        let body = json!({"product_id": self.id, "user_id": user.to_string(), "quantity": quantity});
        self.service().call("POST /purchase", body).await
    }

    pub async fn buy_with_key(&self, user: impl ToString, quantity: u64, key: &str) -> Reply {
        let body =
            json!({"product_id": self.id, "user_id": user.to_string(), "quantity": quantity, "idempotency_key": key});
        self.service().call("POST /purchase", body).await
    }

    /// `body` has all of the purchase but its product and user.
    pub async fn order(&self, user: impl ToString, mut body: Value) -> Reply {
        (body["product_id"], body["user_id"]) = (json!(self.id), json!(user.to_string()));
        self.service().call("POST /purchase", body).await
    }

    pub async fn amend(&self, order: &Reply, body: Value) -> Reply {
        self.service().admin(&format!("PATCH /orders/{}", order.order_id()), body).await
    }

    pub async fn amend_as_buyer(&self, order: &Reply, body: Value) -> Reply {
        self.service().call(&format!("PATCH /orders/{}", order.order_id()), body).await
    }

    /// The order as it now stands.
    pub async fn look_up(&self, order: &Reply) -> Reply {
        self.service().call(&format!("GET /orders/{}", order.order_id()), Value::Null).await.expect("ok")
    }

    pub async fn until_status(&self, order: &Reply, status: &str) {
        until(status, || async { self.look_up(order).await.body["status"] == status }).await;
    }

    /// One count of each variant, in the product's order.
    pub async fn counts(&self, name: &str) -> Vec<u64> {
        self.read("").await["variants"].as_array().unwrap().iter().map(|it| it[name].as_u64().unwrap()).collect()
    }

    pub async fn confirm(&self, order: &Reply, body: Value) -> Reply {
        self.service().admin(&format!("POST /orders/{}/confirm", order.order_id()), body).await
    }

    pub async fn cancel(&self, order: &Reply, body: Value) -> Reply {
        self.service().admin(&format!("POST /orders/{}/cancel", order.order_id()), body).await
    }

    pub async fn restock(&self, quantity: i64, key: &str) -> Reply {
        self.admin("POST", "/restock", json!({"quantity": quantity, "idempotency_key": key})).await
    }

    pub async fn until_count(&self, name: &str, value: u64) {
        until(name, || async { self.read("").await[name] == value }).await;
    }

    pub async fn until_halted(&self) {
        for _ in self.services {
            until("the halt", || async { self.admin("GET", "", Value::Null).await.body["state"] == "halted" }).await;
        }
    }

    /// `part` follows the product's path.
    pub async fn admin(&self, method: &str, part: &str, body: Value) -> Reply {
        self.service().admin(&format!("{method} /products/{}{part}", self.id), body).await
    }

    pub async fn read(&self, part: &str) -> Value {
        self.admin("GET", part, Value::Null).await.expect("ok").body
    }

    pub async fn segments(&self) -> Vec<Value> {
        self.read("/segments").await["segments"].as_array().unwrap().clone()
    }

    pub async fn orders(&self) -> Vec<Value> {
        let lines = self.admin("GET", "/orders", Value::Null).await.expect("ok").text;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Buys a unit for one new user after another, until it knows a user of each segment.
    pub async fn a_user_of_each_segment(&self) -> Vec<String> {
        let mut users = vec![None; self.segments().await.len()];
        for user in (0..).map(|number| format!("scout-{number}")) {
            let order = self.buy(&user, 1).await.expect("created").body;
            users[order["segment"].as_u64().unwrap() as usize] = Some(user);
            if users.iter().all(Option::is_some) {
                break;
            }
        }
        users.into_iter().flatten().collect()
    }

    /// The lock that a transfer to this user takes, in a product of two segments with a unit in each.
    pub async fn donors_lock(&self, user: &str) -> String {
        let order = self.buy(user, 1).await.expect("created");
        self.cancel(&order, json!({"refund": true})).await.expect("ok");
        super::key_of(&self.segments().await[usize::from(order.body["segment"] == 0)], "lock")
    }

    /// At rest: the counts are as expected, they match the orders, and the audit agrees.
    pub async fn check_stock(&self, expected: Value) {
        let (product, orders) = (self.read("").await, self.orders().await);
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(&product[name], value, "{name} of {product}");
        }
        let count = |name: &str| product[name].as_u64().unwrap();
        assert_eq!(count("available") + count("held") + count("sold"), count("total"));
        for (name, status) in [("held", "held"), ("sold", "confirmed")] {
            let units = orders
                .iter()
                .filter(|order| order["status"] == status)
                .map(|order| order["quantity"].as_u64().unwrap());
            assert_eq!(units.sum::<u64>(), count(name), "{name}");
        }
        assert_eq!(self.read("/audit").await, json!({"ok": true, "violations": []}));
    }
}
