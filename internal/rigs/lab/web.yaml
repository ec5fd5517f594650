# The application that `lab cluster` deploys: a Pod on each Node, and a balancer in each region.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
      containers:
        - name: web
          image: localhost/echo:lab
          args: [$(NODE), "8080"]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {httpGet: {port: 8080}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    loadbalancer.openstack.org/region: east,west
spec:
  type: LoadBalancer
  trafficDistribution: PreferClose
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
