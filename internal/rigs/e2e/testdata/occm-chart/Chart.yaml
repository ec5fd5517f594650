apiVersion: v2
name: openstack-cloud-controller-manager
description: A stand-in for OCCM's chart, with only its names and its selector
version: 2.36.0
