//! A part of a topology that its copies share until one of them changes it.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Shared<T>(Arc<T>);

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Shared<T> {
        Shared(Arc::new(value))
    }
}

impl<T: PartialEq> Shared<T> {
    pub fn share_if_equal(&mut self, other: &Shared<T>) {
        if self.0 == other.0 {
            self.0 = Arc::clone(&other.0);
        }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

#[test]
fn only_equal_values_share_and_a_change_parts_them() {
    let [first, mut same, mut other] = [1, 1, 2].map(Shared::from);
    same.share_if_equal(&first);
    other.share_if_equal(&first);
    assert!(Arc::ptr_eq(&first.0, &same.0));
    *same += 2;
    assert_eq!([*first, *same, *other], [1, 3, 2]);
}
