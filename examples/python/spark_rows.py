"""Row rules on Spark's workers, each of which needs the package installed."""

from pyspark.sql import SparkSession

import tablegate as tg

spark = SparkSession.builder.getOrCreate()
orders = spark.createDataFrame([(1, 25.0), (2, -4.0), (3, 310.0)], "order_id long, amount double")

gate = tg.Gate(classifiers=[tg.IsBetween(["amount"], min_val=0, max_val=10_000)])
kept = orders.mapInArrow(gate.map_batches, orders.schema)
assert sorted(row.order_id for row in kept.collect()) == [1, 3]
