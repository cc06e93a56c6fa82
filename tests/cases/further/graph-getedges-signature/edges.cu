size_t count_edges(cudaGraph_t graph) {
  size_t n = 0;
  cudaGraphGetEdges(graph, nullptr, nullptr, &n);
  return n;
}
