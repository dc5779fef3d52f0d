"""A home that is linked to a team server; sharing with the account; and moving a store from one server to another."""
