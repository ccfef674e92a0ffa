/// The reply to `INFO`.
pub struct Info(pub(super) String);

impl Info {
    pub fn get(&self, field: &str) -> Option<&str> {
        self.0.split_once(&format!("\n{field}:"))?.1.lines().next()
    }

    /// Each linked replica's `host:port`, and whether its first sync has ended.
    pub(super) fn replica_links(&self) -> impl Iterator<Item = (String, bool)> {
        self.0.lines().filter_map(|line| {
            let fields = line.strip_prefix("slave")?.split_once(':')?.1;
            let field = |name: &str| fields.split(',').find_map(|field| field.strip_prefix(name));
            Some((format!("{}:{}", field("ip=")?, field("port=")?), field("state=")? == "online"))
        })
    }
}
