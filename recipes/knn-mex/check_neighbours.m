% The GPU's neighbours against those that a sort of all distances gives.
rand('state', 1);
references = rand(16, 2000);
queries = rand(16, 300);
k = 8;
[indices, distances] = knn(references, queries, k);
for query = 1:size(queries, 2)
    [sorted, order] = sort(sqrt(sum((references - queries(:, query)) .^ 2, 1)));
    if ~isequal(indices(:, query)', order(1:k)) || any(abs(distances(:, query)' - sorted(1:k)) > 1e-12)
        error('query %d has the wrong neighbours', query);
    end
end
fprintf('all %d neighbours match\n', numel(indices));
