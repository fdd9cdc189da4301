//! The Flowstate schema and its wire forms.
