// 50 gold sentences, then pseudo-labelling. Only `wiser train` runs it.
local few_gold = import '../parts/few_gold.libsonnet';

few_gold(import 'data.libsonnet')
