// Package ownership says which resources in a cloud are a Service's, and how they are
// named and tagged. It does no I/O.
//
// An [Identity] judges a balancer by its labels: its name, its description and its tags. The
// Service's mark proves that a balancer is its own. A name alone does not, since another
// cluster can have a Service of the same name.
package ownership
