% The argument, if it is not empty, becomes the loader's path from here on.
words = argv();
if ~isempty(words{end})
    setenv('LD_LIBRARY_PATH', words{end});
end
knn();
disp('the mex loaded');
