//! The classic faults of a transaction, which a search must find in plain sqlx and a real PostgreSQL.

use crate::postgres::{self, Postgres, Session};
use phaseloop::inspect::{Exploration, Explorer, Link};
use phaseloop::{Builder, Reason, spawn};
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Executor, PgPool, Row};
use std::net::SocketAddr;

const PLAIN: &str = "SELECT balance FROM account";
const LOCKING: &str = "SELECT balance FROM account FOR UPDATE";

async fn deposit(pool: PgPool, begin: &'static str, select: &'static str) -> sqlx::Result<()> {
    let mut transaction = pool.begin_with(begin).await?;
    let balance: i32 = sqlx::query_scalar(select).fetch_one(&mut *transaction).await?;
    let update = sqlx::query("UPDATE account SET balance = $1").bind(balance + 10);
    transaction.execute(update).await?;
    transaction.commit().await
}

struct Bank {
    session: Session,
    postgres: Postgres,
    begin: &'static str,
    select: &'static str,
    clients: usize,
    vary: fn(&Link),
}

impl Bank {
    fn new(select: &'static str, clients: usize, vary: fn(&Link)) -> Self {
        let postgres = Postgres::new();
        postgres.query("CREATE TABLE account AS SELECT 0 AS balance");
        Bank { session: postgres.session(), postgres, begin: "BEGIN", select, clients, vary }
    }

    /// Each client deposits 10. Returns how many were told that they had, and the balance.
    fn run(&mut self, builder: Builder) -> (usize, i32) {
        self.session.query("UPDATE account SET balance = 0");
        let program = async {
            let link = Link::to(self.postgres.address()).unwrap();
            let pool =
                PgPoolOptions::new().connect_lazy(&postgres::url(link.local_addr())).unwrap();
            let mut open = Vec::new();
            for _ in 0..self.clients {
                open.push(pool.acquire().await.unwrap());
            }
            for connection in &mut open {
                connection.return_to_pool().await;
            }

            (self.vary)(&link);
            let start = |_| spawn(deposit(pool.clone(), self.begin, self.select));
            let mut acknowledged = 0;
            for client in Vec::from_iter((0..self.clients).map(start)) {
                acknowledged += usize::from(client.await.unwrap().is_ok());
            }
            acknowledged
        };
        let acknowledged = builder.tokio().build().unwrap().block_on(program).unwrap();
        (acknowledged, self.session.query("SELECT balance::text FROM account")[0].parse().unwrap())
    }

    #[track_caller]
    fn search(&mut self, switches: usize, expected: &[(usize, i32)]) -> Exploration<(usize, i32)> {
        let explorer = Explorer::new().assume_links_only().switches(switches);
        let found = explorer.explore(|builder| self.run(builder));
        println!("{found}");
        assert!(found.is_complete(), "{found}");
        assert_eq!(Vec::from_iter(found.outcomes().keys().copied()), expected);
        found
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_deposits_can_lose_an_update_and_its_schedule_replays() {
    let mut bank = Bank::new(PLAIN, 2, Link::reorder);
    let schedule = bank.search(1, &[(2, 10), (2, 20)]).outcomes()[&(2, 10)].clone();
    let story = Explorer::new().examine(&schedule, |builder| bank.run(builder)).story;
    println!("{story}");
    assert!(story.rfind("SELECT balance") < story.find("UPDATE account"), "{story}");
    for _ in 0..100 {
        assert_eq!(Explorer::new().replay(&schedule, |builder| bank.run(builder)), (2, 10));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_for_update_they_cannot() {
    Bank::new(LOCKING, 2, Link::reorder).search(2, &[(2, 20)]);
}

/// PostgreSQL sends an error and the end of its answer apart.
#[test]
#[ignore = "needs PostgreSQL"]
fn under_repeatable_read_one_is_refused_instead() {
    let mut bank = Bank::new(PLAIN, 2, Link::reorder);
    bank.begin = "BEGIN ISOLATION LEVEL REPEATABLE READ";
    bank.search(1, &[(1, 10), (2, 20)]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_commit_can_succeed_though_its_answer_is_lost() {
    Bank::new(PLAIN, 1, |link| link.may_cut(1)).search(2, &[(0, 0), (0, 10), (1, 10)]);
}

/// The test with which phaseloop's `docs/explorer.md` opens.
fn no_deposit_is_lost(postgres: SocketAddr, deposit: impl AsyncFn(&PgPool) -> sqlx::Result<()>) {
    let found = Explorer::new().assume_links_only().explore(|builder| {
        let test = async {
            let link = Link::to(postgres)?;
            let url = format!("postgres://test@{}/postgres", link.local_addr());
            let pool = PgPool::connect(&url).await?;
            pool.execute("UPDATE account SET balance = 0").await?;

            link.reorder();
            tokio::try_join!(deposit(&pool), deposit(&pool))?;
            link.pass_through();

            let select = sqlx::query_scalar("SELECT balance FROM account");
            let balance: i32 = select.fetch_one(&pool).await?;
            assert!(balance == 20, "the balance is {balance}");
            Ok::<_, Reason>(())
        };
        builder.tokio().build().unwrap().block_on(test).unwrap().unwrap()
    });
    assert!(found.is_complete(), "{found}");
    println!("{found}");
}

#[test]
#[ignore = "needs PostgreSQL"]
#[should_panic = "the balance is 10"]
fn a_failure_names_its_schedule() {
    let bank = Bank::new(PLAIN, 0, |_| ());
    no_deposit_is_lost(bank.postgres.address(), async |pool| {
        let mut connection = pool.acquire().await?;
        let balance: i32 = connection.fetch_one(PLAIN).await?.get(0);
        let update = format!("UPDATE account SET balance = {}", balance + 10);
        connection.execute(AssertSqlSafe(update)).await.map(drop)
    });
}
