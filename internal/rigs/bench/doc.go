// Package bench measures what the framework's real controllers cost OpenStack
// through regionstack, and fails if a goal is missed. docs/performance.md has
// the command and the method.
package bench
