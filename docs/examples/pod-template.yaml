# Puts both roles on a pool of tainted nodes. The executors' own fields are laid over their template.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pod-template
spec:
  type: Scala
  sparkVersion: 4.0.4
  image: docker.io/apache/spark:4.0.4
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  driver:
    memory: 512m
    serviceAccount: spark-operator-spark
    template: &pool
      spec:
        nodeSelector:
          kubernetes.io/os: linux
        tolerations:
          - {key: dedicated, operator: Equal, value: spark, effect: NoSchedule}
  executor:
    memory: 512m
    template: *pool
    tolerations:
      - {key: spot, operator: Exists}
