# Inputs on which Hearth must agree with spark-submit: each is merged into the spec of docs/examples/pi.yaml.
# After a change here, run `make record`.
plain: {}
a-name-of-sixty-three-characters-which-is-the-longest-that-work: {}
python: &python
  type: Python
  mainClass: null
  mainApplicationFile: local:///opt/job.py
python-programs:
  <<: *python
  sparkConf: {spark.pyspark.python: /usr/bin/python3, spark.pyspark.driver.python: /opt/venv/bin/python}
python-dependencies:
  <<: *python
  mainApplicationFile: https://example.com/job.py
  deps: {pyFiles: ["local:///opt/a.py", "https://example.com/b.zip"], jars: ["local:///opt/lib.jar"]}
  sparkConf: {spark.pyspark.python: python3}
r: {type: R, mainClass: null, mainApplicationFile: "local:///opt/job.R"}
no-main-file: {mainClass: org.example.InTheImage, mainApplicationFile: spark-internal}
remote-jar:
  mainApplicationFile: https://example.com/job.jar
  deps:
    jars: ["local:///opt/a.jar", "https://example.com/b.jar"]
    files: ["local:///opt/data.txt"]
    archives: ["local:///opt/env.tgz#env"]
jars-in-conf:
  sparkConf: {spark.jars: "local:///opt/a.jar, local:///opt/spark/examples/jars/spark-examples.jar", spark.files: "local:///opt/f"}
awkward-text:
  proxyUser: analyst
  arguments: ["two words", "", "--flag=a,b", '{"k": "v"}', 'C:\temp', "größe 日本", "one\ntwo", "$(HOME)"]
  sparkConf: {spark.example.empty: "", spark.example.lines: "one\ntwo", spark.example.text: 'a=b: c #d \e größe 日本'}
large-heap: {driver: {memory: 10g}}
overhead: {driver: {memory: 2G}, sparkConf: {spark.driver.memoryOverhead: "700"}}
overhead-factor: {driver: {memory: 3g}, sparkConf: {spark.kubernetes.memoryOverheadFactor: "0.330"}}
driver-overhead-factor:
  <<: *python
  driver: {memory: 1500m}
  sparkConf: {spark.driver.memoryOverheadFactor: "0.7"}
least-overhead: {sparkConf: {spark.driver.minMemoryOverhead: 1g}}
cpu: {driver: {cores: 3}, sparkConf: {spark.kubernetes.driver.request.cores: 250m, spark.kubernetes.driver.limit.cores: "1.5"}}
gpu:
  sparkConf:
    spark.driver.resource.gpu.amount: "2"
    spark.driver.resource.gpu.vendor: nvidia.com
    spark.driver.resource.gpu.discoveryScript: /opt/find.sh
ports:
  sparkConf: {spark.driver.port: "7100", spark.blockManager.port: "7200", spark.ui.port: "4045", spark.connect.grpc.binding.port: "15100"}
labels-and-annotations:
  sparkConf:
    spark.kubernetes.driver.label.example.com/team: etl
    spark.kubernetes.driver.annotation.note: "a, b = c {{APP_ID}} {{EXECUTOR_ID}}"
    spark.kubernetes.driver.service.label.mesh: "off"
    spark.kubernetes.driver.service.annotation.example.com/internal: "true {{APP_ID}}"
environment:
  sparkConf:
    spark.kubernetes.driverEnv.PLAIN: one two
    spark.kubernetes.driverEnv.EMPTY: ""
    spark.kubernetes.driverEnv.ID: "{{APP_ID}}"
    spark.kubernetes.driver.secretKeyRef.TOKEN: credentials:token
secrets: {sparkConf: {spark.kubernetes.driver.secrets.credentials: /mnt/a, spark.kubernetes.driver.secrets.other: /mnt/b}}
placement:
  sparkConf:
    spark.kubernetes.node.selector.pool: both
    spark.kubernetes.node.selector.kubernetes.io/os: linux
    spark.kubernetes.driver.node.selector.pool: driver
    spark.kubernetes.scheduler.name: both
    spark.kubernetes.driver.scheduler.name: driver
images:
  sparkConf: {spark.kubernetes.container.image.pullPolicy: Always, spark.kubernetes.container.image.pullSecrets: "a, b"}
pod-name: {sparkConf: {spark.kubernetes.driver.pod.name: chosen.name}}
volumes:
  sparkConf:
    spark.kubernetes.driver.volumes.emptyDir.cache.mount.path: /cache
    spark.kubernetes.driver.volumes.emptyDir.cache.options.medium: Memory
    spark.kubernetes.driver.volumes.emptyDir.cache.options.sizeLimit: 1Gi
    spark.kubernetes.driver.volumes.hostPath.host.mount.path: /host
    spark.kubernetes.driver.volumes.hostPath.host.mount.readOnly: "true"
    spark.kubernetes.driver.volumes.hostPath.host.mount.subPathExpr: $(SPARK_USER)
    spark.kubernetes.driver.volumes.hostPath.host.options.path: /var/lib/data
    spark.kubernetes.driver.volumes.hostPath.host.options.type: DirectoryOrCreate
    spark.kubernetes.driver.volumes.nfs.share.mount.path: /share
    spark.kubernetes.driver.volumes.nfs.share.mount.subPath: etl
    spark.kubernetes.driver.volumes.nfs.share.options.server: nfs.example.com
    spark.kubernetes.driver.volumes.nfs.share.options.path: /export
    spark.kubernetes.driver.volumes.persistentVolumeClaim.data.mount.path: /data
    spark.kubernetes.driver.volumes.persistentVolumeClaim.data.mount.readOnly: "true"
    spark.kubernetes.driver.volumes.persistentVolumeClaim.data.options.claimName: existing
claim-on-demand:
  sparkConf:
    spark.kubernetes.driver.volumes.persistentVolumeClaim.spark-local-dir-a.mount.path: /scratch
    spark.kubernetes.driver.volumes.persistentVolumeClaim.spark-local-dir-a.options.claimName: OnDemand
    spark.kubernetes.driver.volumes.persistentVolumeClaim.spark-local-dir-a.options.storageClass: fast
    spark.kubernetes.driver.volumes.persistentVolumeClaim.spark-local-dir-a.options.sizeLimit: 5Gi
    spark.kubernetes.driver.volumes.persistentVolumeClaim.spark-local-dir-a.label.tier: hot
    spark.kubernetes.driver.volumes.persistentVolumeClaim.spark-local-dir-a.annotation.note: x
scratch: {sparkConf: {spark.local.dir: /scratch, spark.kubernetes.local.dirs.tmpfs: "true"}}
kerberos:
  sparkConf:
    spark.kubernetes.kerberos.krb5.configMapName: krb5
    spark.kubernetes.kerberos.tokenSecret.name: tokens
    spark.kubernetes.kerberos.tokenSecret.itemKey: hadoop.token
    spark.kubernetes.hadoop.configMapName: hadoop
security:
  sparkConf:
    spark.kubernetes.driver.securityContext.allowPrivilegeEscalation: "true"
    spark.kubernetes.driver.service.ipFamilyPolicy: PreferDualStack
    spark.kubernetes.driver.service.ipFamilies: IPv4
    spark.kubernetes.driver.pod.excludedFeatureSteps: org.apache.spark.deploy.k8s.features.NetworkPolicyFeatureStep
template:
  sparkConf: {spark.kubernetes.driver.label.from: property, spark.kubernetes.node.selector.pool: property}
  driver:
    template:
      metadata: {labels: {from: template, only: template}, annotations: {note: "{{APP_ID}}"}}
      spec:
        restartPolicy: Always
        serviceAccountName: other
        nodeSelector: {pool: template, zone: a}
        tolerations: [{key: spot, operator: Exists}]
        imagePullSecrets: [{name: own}]
        initContainers: [{name: prepare, image: busybox}]
        volumes: [{name: spark-local-dir-own, emptyDir: {}}]
        containers:
          - name: spark-kubernetes-driver
            image: overwritten
            env: [{name: FROM, value: template}]
            resources: {requests: {cpu: 0.1, ephemeral-storage: 1Gi}, limits: {cpu: 3, memory: 9Gi}}
            securityContext: {runAsUser: 185, allowPrivilegeEscalation: true}
            volumeMounts: [{name: spark-local-dir-own, mountPath: /own}]
          - {name: shipper, image: busybox}
template-first-container:
  driver:
    template:
      spec:
        containers: [{name: main, args: [own], workingDir: /work}, {name: shipper, image: busybox}]
