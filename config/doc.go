// Package config describes the regions of a cluster, and reads that description
// from cloud.conf. It does no network I/O.
package config
