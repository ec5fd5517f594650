// Package config describes the regions of a cluster. It reads that description
// from cloud.conf, clouds.yaml, OS_* variables or a Secret of Cluster API, and
// writes it as cloud.conf. It does no network I/O, and reads the environment
// only if it is passed in.
package config
