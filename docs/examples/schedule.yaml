# Runs at half past two each night, Paris time, and tells each run which day it is for.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: nightly
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Paris
  concurrencyPolicy: Forbid
  successfulRunHistoryLimit: 3
  hearth:
    startingDeadlineSeconds: 3600
  template:
    type: Scala
    sparkVersion: 4.0.4
    image: docker.io/apache/spark:4.0.4
    mainClass: org.apache.spark.examples.SparkPi
    mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
    sparkConf:
      spark.job.day: "{{SCHEDULED_TIME:%Y-%m-%d}}"
    driver:
      memory: 512m
      serviceAccount: spark-operator-spark
    executor:
      instances: 1
      memory: 512m
