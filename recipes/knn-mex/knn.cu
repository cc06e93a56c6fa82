// [indices, distances] = knn(references, queries, k): for each column of `queries`, the k nearest
// columns of `references`, nearest first. With no argument it returns without touching the GPU.
#include <math_constants.h>

#include "mex.h"

// One thread for each query keeps its k best so far in order, by insertion.
__global__ void nearest(const double *references, int count, const double *queries, int query_count,
                        int dimensions, int k, double *indices, double *distances) {
    int query = blockIdx.x * blockDim.x + threadIdx.x;
    if (query >= query_count) return;
    const double *point = queries + (size_t)query * dimensions;
    double *best = distances + (size_t)query * k, *best_index = indices + (size_t)query * k;
    for (int place = 0; place < k; place++) best[place] = CUDART_INF, best_index[place] = 0;
    for (int reference = 0; reference < count; reference++) {
        double squared = 0;
        for (int d = 0; d < dimensions; d++) {
            double difference = references[(size_t)reference * dimensions + d] - point[d];
            squared += difference * difference;
        }
        int place = k - 1;
        if (!(squared < best[place])) continue;
        for (; place > 0 && squared < best[place - 1]; place--)
            best[place] = best[place - 1], best_index[place] = best_index[place - 1];
        best[place] = squared, best_index[place] = reference + 1;
    }
    for (int place = 0; place < k; place++) best[place] = sqrt(best[place]);
}

static cudaError_t search(const mxArray *references, const mxArray *queries, int k,
                          mxArray *indices, mxArray *distances) {
    const mxArray *arrays[] = {references, queries, indices, distances};
    double *on_gpu[4] = {};
    size_t bytes[4];
    cudaError_t status = cudaSuccess;
    for (int i = 0; i < 4 && !status; i++) {
        bytes[i] = mxGetNumberOfElements(arrays[i]) * sizeof(double);
        status = cudaMalloc(&on_gpu[i], bytes[i]);
        if (!status) status = cudaMemcpy(on_gpu[i], mxGetPr(arrays[i]), bytes[i], cudaMemcpyDefault);
    }
    if (!status) {
        int query_count = mxGetN(queries);
        nearest<<<query_count / 128 + 1, 128>>>(on_gpu[0], mxGetN(references), on_gpu[1],
                                                query_count, mxGetM(queries), k, on_gpu[2], on_gpu[3]);
        status = cudaGetLastError();
    }
    if (!status) status = cudaMemcpy(mxGetPr(indices), on_gpu[2], bytes[2], cudaMemcpyDefault);
    if (!status) status = cudaMemcpy(mxGetPr(distances), on_gpu[3], bytes[3], cudaMemcpyDefault);
    for (double *array : on_gpu) cudaFree(array);
    return status;
}

static bool is_matrix(const mxArray *array) {
    return mxIsDouble(array) && !mxIsComplex(array) && !mxIsSparse(array) && !mxIsEmpty(array);
}

void mexFunction(int output_count, mxArray *outputs[], int input_count, const mxArray *inputs[]) {
    if (input_count == 0) return;
    if (input_count != 3 || !is_matrix(inputs[0]) || !is_matrix(inputs[1]) || !is_matrix(inputs[2]) ||
        mxGetM(inputs[0]) != mxGetM(inputs[1]))
        mexErrMsgIdAndTxt("knn:usage", "give two real matrices with as many rows, and k");
    double k = mxGetScalar(inputs[2]);
    if (!(k >= 1 && k <= mxGetN(inputs[0])))
        mexErrMsgIdAndTxt("knn:usage", "k must be from 1 to the number of references");
    mxArray *indices = mxCreateDoubleMatrix((int)k, mxGetN(inputs[1]), mxREAL);
    mxArray *distances = mxCreateDoubleMatrix((int)k, mxGetN(inputs[1]), mxREAL);
    if (cudaError_t status = search(inputs[0], inputs[1], (int)k, indices, distances))
        mexErrMsgIdAndTxt("knn:cuda", "%s (%d)", cudaGetErrorString(status), status);
    outputs[0] = indices;
    if (output_count > 1) outputs[1] = distances;
}
