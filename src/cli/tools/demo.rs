use std::future::pending;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::task::JoinSet;

use crate::cli::flags::ServiceFlags;
use crate::cli::signals::stop_requested;
use crate::client::Client;
use crate::http::{self, Access, Patience};
use crate::ledger::{SegmentCount, Settings, Stock};
use crate::measure::{crowd, lined_drop};
use crate::sale::Sales;
use crate::sandbox::Cluster;

const PRIMARIES: usize = 3;
const PRODUCT: &str = "101";
const STOCK: u64 = 100;
const SEGMENTS: u64 = 5;

#[derive(clap::Args)]
pub struct Flags {
    /// Keep a paced crowd buying a second product, so that the live page has something to show
    #[arg(long)]
    crowd: bool,

    /// Keep running a drop with a line: 20 s to enter, the draw, and holds that go to the next in line
    #[arg(long)]
    line: bool,

    #[command(flatten)]
    pub service: ServiceFlags,
}

pub async fn run(Flags { crowd, line, mut service }: Flags) -> Result<()> {
    service.access.admin_token.get_or_insert_with(|| format!("{:032x}", rand::random::<u128>()));
    let (access, token) = (service.access.for_demo()?, service.access.admin_token().unwrap_or_default());
    let mut stop = pin!(stop_requested()?);
    let listeners = service.access.bind()?;
    let (cluster, sales) = tokio::select! {
        started = start(&service) => started?,
        () = &mut stop => return Ok(()),
    };
    // The admins' address serves every route, so all that is printed works there.
    let mut address = listeners.admin.as_ref().unwrap_or(&listeners.public).local_addr()?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    // Dropping the set stops the crowd, as soon as the service is asked to stop.
    let mut background = JoinSet::new();
    let admin = || anyhow::Ok(Client::new(format!("http://{address}").parse()?, Some(token.into()))?);
    let mut watched = PRODUCT;
    if crowd {
        watched = crowd::PRODUCT;
        sales.create(&watched.parse()?, &crowd::settings()).await?;
        background.spawn(crowd::keep_coming(admin()?, watched.parse()?));
    }
    if line {
        watched = lined_drop::PRODUCT;
        sales.create(&watched.parse()?, &lined_drop::settings()).await?;
        background.spawn(lined_drop::keep_coming(admin()?, watched.parse()?));
    }
    print_welcome(address, &access, token, &cluster, watched);
    // Keeps Redis until the runtime ends. If it ended sooner, the store would log each server as lost.
    tokio::spawn(pending::<()>().map(|()| drop(cluster)));
    let patience = Patience { idle: service.idle_timeout, notice: Duration::ZERO };
    http::serve(listeners, sales, access, patience, stop.map(|()| drop(background))).await;
    Ok(())
}

async fn start(service: &ServiceFlags) -> Result<(Cluster, Arc<Sales>)> {
    eprintln!("Starting a Redis Cluster of {PRIMARIES} primaries and {PRIMARIES} replicas…");
    let cluster = Cluster::start(PRIMARIES, &[]).await?;
    let sales = service.open_sales(cluster.urls().parse()?)?;
    sales.store().wait_until_reachable(Duration::from_secs(5)).await?;
    let settings = Settings { segments: SegmentCount::new(SEGMENTS), ..Settings::with_stock(Stock::clamped(STOCK)) };
    sales.create(&PRODUCT.parse()?, &settings).await?;
    Ok((cluster, sales))
}

fn print_welcome(address: SocketAddr, access: &Access, token: &str, cluster: &Cluster, watched: &str) {
    let as_admin = format!(" -H 'Authorization: Bearer {}'", token.replace('\'', r"'\''"));
    let as_buyer = if access.trust_user_id { "" } else { &as_admin };
    println!(
        r#"
Product {PRODUCT} is on sale: {STOCK} units in {SEGMENTS} segments.

  Address      http://{address}
  Admin token  {token}
  Redis        {redis}

Watch it live:
  http://{address}/#product={watched}

Run it as staff do:
  http://{address}/admin#token={encoded_token}

Buy a unit:
  curl http://{address}/purchase{as_buyer} -d '{{"product_id": "{PRODUCT}", "user_id": "ann"}}'

See where the rest are:
  curl http://{address}/products/{PRODUCT}/segments{as_admin}

Ctrl-C stops it all and erases its data."#,
        redis = cluster.servers[0].url(),
        encoded_token = utf8_percent_encode(token, NON_ALPHANUMERIC),
    );
}
