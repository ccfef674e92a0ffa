use std::convert::Infallible;

use anyhow::Result;

use super::Instance;

/// One command, so there is never a lock without a TTL.
async fn lock(me: &Instance) -> Result<()> {
    let (key, name, lease) = me.terms();
    while !me.redis(&["SET", key, name, "NX", "PX", &lease]).await? {
        me.wait().await;
    }
    Ok(())
}

/// A holder whose lease ran out deletes the next holder's lock.
pub async fn blind(me: &Instance) -> Result<()> {
    lock(me).await?;
    me.sell(None).await?;
    me.del(&me.part.name).await
}

/// It looks first, but the lease can still run out between the look and the delete.
pub async fn check(me: &Instance) -> Result<()> {
    let (key, name, _) = me.terms();
    lock(me).await?;
    me.sell(None).await?;
    if me.redis::<Option<String>>(&["GET", key]).await?.as_deref() == Some(name) {
        me.del(name).await?;
    }
    Ok(())
}

/// Nobody deletes another's lock any more. Work that outlasts the lease still overlaps with the next.
pub async fn owner(me: &Instance) -> Result<()> {
    lock(me).await?;
    me.sell(None).await?;
    unlock_if_mine(me).await
}

/// Slow work keeps its lock. A paused process renews nothing, and a replica may lack the lock.
pub async fn watchdog(me: &Instance) -> Result<()> {
    lock(me).await?;
    tokio::select! {
        biased;
        sold = me.sell(None) => sold?,
        Err(error) = keep_renewing(me) => return Err(error),
    }
    unlock_if_mine(me).await
}

async fn unlock_if_mine(me: &Instance) -> Result<()> {
    let (key, name, _) = me.terms();
    let was_mine = me.servers.redis(&["EVAL", include_str!("delete_if_mine.lua"), "1", key, name]).await?;
    let news = if was_mine { "removes its own lock" } else { "finds that the lock is not its own, and leaves it" };
    me.step("unlock", format_args!("its script {news}")).await;
    Ok(())
}

async fn keep_renewing(me: &Instance) -> Result<Infallible> {
    let (key, name, lease) = me.terms();
    loop {
        tokio::time::sleep(me.part.lease / 3).await;
        if me.servers.redis(&["EVAL", include_str!("renew_if_mine.lua"), "1", key, name, &lease]).await? {
            me.note("renews its lease, as it will each third of it");
        }
    }
}
