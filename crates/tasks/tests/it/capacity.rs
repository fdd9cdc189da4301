//! Which attempts wait when a process is full.

use flowstate_tasks::Capacity;
use futures_util::FutureExt;

#[test]
fn a_slow_endpoint_leaves_room_for_others() {
    let capacity = Capacity::new(8);
    let slow = Vec::from_iter(std::iter::from_fn(|| capacity.take("slow").now_or_never().flatten()));
    assert_eq!(slow.len(), 4);
    let others = ["a", "b", "c", "d", "e"].map(|endpoint| capacity.take(endpoint).now_or_never());
    assert_eq!(others.iter().flatten().count(), 4);
}

#[test]
fn a_place_goes_to_the_oldest_that_still_waits() {
    let capacity = Capacity::new(1);
    let held = capacity.take("a").now_or_never();
    let [mut gone, mut second, mut third] = [(); 3].map(|()| Box::pin(capacity.take("a")));
    assert!([&mut gone, &mut second, &mut third].into_iter().all(|waiting| waiting.now_or_never().is_none()));
    drop(gone);
    drop(held);
    assert!((&mut third).now_or_never().is_none());
    assert!(second.now_or_never().flatten().is_some());
    assert!(third.now_or_never().flatten().is_some());
}

#[tokio::test]
async fn a_tenant_that_has_filled_its_places_at_an_endpoint_leaves_room_for_another() {
    let tasks = flowstate_tasks::Tasks::new(flowstate_tasks::EgressPolicy::deny_all());
    let request = crate::harness::request("crowded", "{}");
    let places = Vec::from_iter(std::iter::from_fn(|| tasks.place_for("busy", &request).now_or_never()?));
    assert!(!places.is_empty() && tasks.place_for("quiet", &request).now_or_never().flatten().is_some());
}
