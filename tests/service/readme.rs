//! The README's set-up as it is written there, behind a real nginx. Only the ports differ.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use reqwest::{Method, RequestBuilder};
use seckill::sandbox::RedisServer;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::recipe::{blocks_in, path_with_seckill, run_in_a_shell};
use crate::harness::{Program, Reply, free_port, http_client, until};

const README: &str = include_str!("../../README.md");
const OPERATIONS: &str = include_str!("../../docs/operations.md");
/// The least that works, with which nginx speaks HTTP/1.0 and says nothing of the caller.
const PLAINEST: &str = "server { listen 80; location / { proxy_pass http://127.0.0.1:8080; } }";

struct Nginx {
    url: String,
    _program: Program,
    _folder: TempDir,
}

impl Nginx {
    async fn start(site: &str, service: &str) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let site = site.replace("listen 80;", &format!("listen {address};")).replace("127.0.0.1:8080", service);
        let files = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {it};"));
        let main = "daemon off; master_process off; pid pid; events {}";
        fs::write(folder.path().join("conf"), format!("{main} http {{ access_log off; {} {site} }}", files.concat()))
            .unwrap();
        let flags =
            ["-p", folder.path().to_str().unwrap(), "-c", "conf", "-e", "stderr", "-g", "error_log stderr notice;"];
        let program = Program::start("nginx", &flags, &[]);
        program.says("getrlimit").await;
        Self { url: format!("http://{address}"), _program: program, _folder: folder }
    }

    fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        http_client().request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url))
    }
}

#[tokio::test]
async fn behind_nginx_the_readmes_set_up_sells_and_gives_strangers_nothing() {
    let redis = RedisServer::start(&["--appendonly", "no"]).await.unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let section = README.split("\n## ").find(|section| section.starts_with("Run it on your Redis")).unwrap();
    let [set_up, first_sale] = blocks_in(section, "sh")[..] else { panic!("{section}") };
    let set_up = set_up.strip_prefix("cargo install --locked --path .\n").unwrap();
    let script = set_up.replace("6379", &redis.port.to_string()) + "echo \"token $SECKILL_ADMIN_TOKEN\"; wait";
    let shell =
        Program::start("sh", &["-ec", &script], &[("PATH", &path_with_seckill()), ("SECKILL_LISTEN", &address)]);
    shell.says("Listening").await;
    until("the token", || async { shell.log().contains("token ") }).await;
    let token = shell.log().lines().find_map(|line| line.strip_prefix("token ")).unwrap().to_owned();
    let settings = [("SECKILL_ADMIN_TOKEN", &*token), ("SECKILL_SERVER", &format!("http://{address}"))];
    let printed = run_in_a_shell(&first_sale.replace("127.0.0.1:8080", &address), &settings).await;
    let order: serde_json::Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let order = format!("/orders/{}", order["order_id"].as_str().unwrap());

    for site in [PLAINEST, blocks_in(OPERATIONS, "nginx")[0]] {
        let nginx = Nginx::start(site, &address).await;
        let spec = Reply::to(nginx.request("GET /openapi.json")).await.body;
        let mut open = Vec::new();
        for (path, operations) in spec["paths"].as_object().unwrap() {
            let filled = path.replace("/orders/{order_id}", &order).replace("{id}", "101").replace("{user_id}", "ann");
            for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
                let request = nginx.request(&format!("{method} {}", filled.replace(['{', '}'], "")));
                let reply = Reply::to(request.json(&json!({"product_id": "101", "user_id": "bob"}))).await;
                assert!(!reply.text.contains("\"ann\""), "{method} {path}: {}", reply.text);
                open.extend((reply.status != 401).then(|| format!("{method} {path}")));
            }
        }
        assert_eq!(
            open,
            [
                "GET /",
                "GET /admin",
                "GET /healthz",
                "GET /openapi.json",
                "GET /products/{id}",
                "GET /readyz",
                "GET /seckill.js"
            ]
        );

        let as_the_shop = |route: &str| Reply::to(nginx.request(route).bearer_auth(&token));
        let (kept, product) = (as_the_shop(&format!("GET {order}")).await, as_the_shop("GET /products/101").await);
        assert_eq!(json!([kept.body["status"], product.body["available"]]), json!(["held", 999]));
        assert_eq!(kept.headers["cache-control"], "no-store");
        as_the_shop("GET /metrics").await.expect("ok");
    }
}
