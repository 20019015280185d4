function tm = tmgrid_predict(file, x)
% TMGRID_PREDICT  Tm in K from a linear, mlp, bp, psobp or harmonic model that `tmgrid train` wrote.
%   X is a struct of equally long vectors: time (a datenum in UTC), lat and lon (degrees), height (m above the
%   geoid), and, as the model needs them, ts (K), es and ps (hPa). Tm is NaN far from the training rows.
%   A model that was fitted station by station takes the nearest station. In Octave, first run: pkg load netcdf
if ncreadatt(file, '/', 'tmgrid_format') ~= 2
    error('%s: this function reads model files of format 2', file);
end
read = @(name) double(ncread(file, name));  % MATLAB reverses the order of the dimensions
settings = jsondecode(ncreadatt(file, '/', 'settings'));
x = structfun(@(values) double(values(:)), x, 'UniformOutput', false);
parts = datevec(x.time);
x.doy = x.time - datenum(parts(:, 1), 1, 0);
switch settings.name
    case 'harmonic'
        tm = harmonic(read, x);
        if isvector(read('tm_mean')), tm(~is_familiar(read, x, tm, 1)) = NaN; end
    case {'linear', 'mlp', 'bp', 'psobp'}
        inputs = cell2mat(cellfun(@(name) x.(name), settings.inputs(:)', 'UniformOutput', false));
        station = ones(size(x.lat));
        if strcmp(settings.name, 'linear')
            if settings.per_station, [~, station] = nearest(x, read('place_lat'), read('place_lon')); end
            slope = reshape(read('slope'), size(inputs, 2), []);
            intercept = read('intercept');
            tm = sum(inputs .* slope(:, station)', 2) + intercept(station);
        else
            scaled = (inputs - read('offset')') .* read('scale')';
            bias = ones(size(x.lat));
            tm = [tanh([scaled, bias] * read('hidden')), bias] * read('output') / read('tm_scale') + read('tm_offset');
        end
        familiar = is_familiar(read, x, [inputs, tm], station);
        familiar = familiar & is_known_day(read, x, station);
        tm(~familiar) = NaN;
    otherwise
        error('%s: this function does not evaluate %s', file, settings.name);
end
end

function tm = harmonic(read, x)
if isvector(read('tm_mean'))
    [~, station] = nearest(x, read('lat'), read('lon'));
    at = @(field) field(station);
else
    lon = read('lon');
    station = ones(size(x.lat));
    at = @(field) interp2(lon, read('lat'), field', mod(x.lon - lon(1), 360) + lon(1), x.lat);
end
year = 2 * pi * x.doy / 365.25;
day = 2 * pi * x.doy;
waves = [ones(size(year)), cos(year), sin(year), cos(2 * year), sin(2 * year), cos(day), sin(day)];
terms = {'mean', 'yearly_cos', 'yearly_sin', 'half_yearly_cos', 'half_yearly_sin', 'daily_cos', 'daily_sin'};
tm = 0;
for k = 1:7
    value = at(read(['tm_' terms{k}]));
    if k <= 5  % each node is carried to the height first, and then interpolated
        lapse = read(['lapse_' terms{k}]) / 1000;
        value = value - at(lapse) .* x.height + at(lapse .* read('height'));
    end
    tm = tm + value .* waves(:, k);
end
tm(abs(x.height - at(read('height'))) > 2000 | ~is_known_day(read, x, station)) = NaN;
end

function [distance, index] = nearest(x, lat, lon)
cosine = sind(x.lat) * sind(lat(:)') + cosd(x.lat) * cosd(lat(:)') .* cosd(x.lon - lon(:)');
[cosine, index] = max(cosine, [], 2);
distance = 6371 * acos(min(cosine, 1));
end

function known = is_known_day(read, x, station)
days = reshape(read('known_days'), 367, []);
known = days(sub2ind(size(days), floor(x.doy) + 1, station)) == 1;
end

function familiar = is_familiar(read, x, values, station)
limits = reshape(read('limits'), 2 * size(values, 2), [])';
heights = reshape(read('height_limits'), 2, [])';
reach = read('reach');
familiar = all(values >= limits(station, 1:2:end) & values <= limits(station, 2:2:end), 2) ...
    & x.height >= heights(station, 1) & x.height <= heights(station, 2) ...
    & nearest(x, read('place_lat'), read('place_lon')) <= reach(station);
end
