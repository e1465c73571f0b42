apiVersion: sparkoperator.k8s.io/v1alpha1
kind: SparkConnect
metadata:
  name: shared
spec:
  sparkVersion: 4.0.4
  image: docker.io/apache/spark:4.0.4
  server:
    memory: 1g
    template:
      spec:
        serviceAccountName: spark-operator-spark
  executor:
    instances: 1
    memory: 512m
