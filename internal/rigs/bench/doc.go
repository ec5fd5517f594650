// Package bench measures what the framework's real controllers cost OpenStack
// through regionstack, and fails if a goal is missed. README.md has the command,
// the figures and the method.
package bench
