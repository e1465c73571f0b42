# A Python job whose script comes from a ConfigMap, so it needs no image of its own.
apiVersion: v1
kind: ConfigMap
metadata:
  name: word-count
data:
  job.py: |
    import sys
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    words = spark.sparkContext.parallelize(sys.argv[1].split(), 2)
    counts = words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
    print("Counted", sorted(counts.collect()))
    spark.stop()
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: word-count
spec:
  type: Python
  sparkVersion: 4.0.4
  image: docker.io/apache/spark:4.0.4
  mainApplicationFile: local:///job/job.py
  arguments: ["to be or not to be"]
  driver:
    memory: 512m
    serviceAccount: spark-operator-spark
    configMaps: [{name: word-count, path: /job}]
  executor:
    instances: 1
    memory: 512m
