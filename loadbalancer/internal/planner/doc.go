// Package planner decides what one Service should have in one region, and lists
// the steps that lead there. It does no I/O, and never changes its inputs.
//
// A reconcile uses it in this order:
//
//  1. [ownership.Identity] says which balancer is the Service's.
//  2. [Decide] turns what was [Observed] into what is [Desired].
//  3. [BalancerSteps] and [GroupSteps] list the differences as [Step]s.
//
// [ReleaseSteps] takes the place of 2 and 3 when a Service leaves a region.
package planner
